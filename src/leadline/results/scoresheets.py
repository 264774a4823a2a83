"""A study's scores as git and Inspect logs hold them, and the sealing of held-out values there."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal, cast

from pydantic import Field, JsonValue

from leadline.core.agents import Role, is_offline
from leadline.core.cases import Case, same_value
from leadline.core.cells import DATA, cell_file_name, parse_names
from leadline.core.errors import validated
from leadline.core.evaluations import Evaluation
from leadline.core.hashing import hash_json
from leadline.core.labels import shortest
from leadline.core.plans import latest_model
from leadline.core.records import Frozen, Json, require_readable
from leadline.core.results import CORRECT, Result, Score
from leadline.data.text import parse_json

FORMAT = 3
LONGEST_ANSWER = 300
KEY_CHARACTERS = 16
KINDS_ABOUT_NEW_CASES = ("harmonization", "holdout")
"""A sheet has no key for what its study asks, so that is read from the kind of its conditions."""


class CaseFacts(Frozen):
    """What tells whether two sheets asked and marked a case alike. The first three are hashes."""

    input: str = ""
    marking: str = ""
    solution: str = ""
    undecided: bool = False
    follows_release: bool = False

    @classmethod
    def of(cls, case: Case, marking: JsonValue) -> "CaseFacts":
        parts = {"input": case.input.model_dump(mode="json"), "marking": marking, "solution": case.solution}
        hashes = {name: hash_json(part)[:KEY_CHARACTERS] for name, part in parts.items()}
        return cls(**hashes, undecided=case.undecided, follows_release=case.follows_release)

    def differs(self, other: "CaseFacts", part: Literal["input", "marking"]) -> bool:
        """Whether this hash is known on both sides, and is not the same."""
        own, others = getattr(self, part), getattr(other, part)
        return bool(own and others and own != others)


class ScoreRow(Frozen):
    """One case and repeat of one cell. Its repr, which a notebook shows, gives no held-out value away."""

    model: str
    effort: str = "default"
    condition: str
    role: Role = "agent"
    case: str
    repeat: int = 1
    group: str
    held_out: bool = Field(default=False, description="Show it only in totals")
    reference: JsonValue = Field(default=None, repr=False)
    status: Literal["finished", "limit", "error", "missing"]
    scores: dict[str, Score] = Field(default={}, repr=False)
    cost_usd: float | None = Field(default=None, description="None if unknown")
    seconds: float | None = Field(default=None, description="None if unknown, and for offline agents")
    answer: str | None = Field(default=None, repr=False, description="As read; None if long or not text")
    trial: str = Field(default="", description="The start of its first trial's key")
    draw: str = Field(default="", description="The start of `Result.draw`")
    bought_on: str | None = Field(default=None, description="The releases that gave its replayed replies")
    replayed_usd: float = Field(default=0, description="The part of `cost_usd` that was paid on those")
    withheld: bool = Field(default=False, description="As in `Result`")

    @classmethod
    def of(cls, result: Result) -> "ScoreRow":
        contestant = result.cell.contestant
        answer = "" if result.grade.answer is None else result.grade.answer
        return cls(
            model=contestant.model,
            effort=contestant.effort,
            condition=result.cell.condition,
            role=contestant.role,
            case=result.case.id,
            repeat=result.trial.repeat,
            group=result.case.group,
            held_out=result.case.held_out,
            reference=result.case.reference,
            status=result.status,
            scores=result.grade.scores,
            cost_usd=result.cost_usd,
            seconds=None if is_offline(contestant.role) else result.seconds,
            answer=answer if isinstance(answer, str) and len(answer) <= LONGEST_ANSWER else None,
            trial=result.trial.key[:KEY_CHARACTERS],
            draw=result.draw[:KEY_CHARACTERS],
            bought_on=result.bought_on,
            replayed_usd=(result.cost_usd or 0) - (result.spent_usd or 0),
            withheld=result.withheld,
        )

    @property
    def replayed(self) -> bool:
        return bool(self.bought_on)

    @property
    def spent_usd(self) -> float | None:
        return None if self.cost_usd is None else self.cost_usd - self.replayed_usd

    @property
    def cell(self) -> str:
        """The same as `Cell.name`."""
        return cell_file_name(self.model, self.effort, self.condition)

    @property
    def labels(self) -> dict[str, str]:
        return {"model": self.model, "effort": self.effort, "condition": self.condition}

    @property
    def base_model(self) -> str:
        """A stored row has only the names that are shown."""
        return parse_names(model=self.model).model

    @property
    def base_condition(self) -> str:
        return parse_names(condition=self.condition).condition

    @property
    def scored(self) -> bool:
        """The trial ended through the agent's own doing, and no scorer failed on it."""
        ended = self.status in ("finished", "limit") and not self.withheld
        return ended and not any(score.error for score in self.scores.values())

    def value(self, score: str = CORRECT) -> float | None:
        return self.scores[score].value if score in self.scores else None


class Header(Frozen):
    """What a study's results rest on, and how to read their scores."""

    format: Literal[1, 2, 3] = 3
    study: str
    hashes: dict[str, str] = Field(default={}, description="The study's own, without that of the code")
    factors: dict[str, str] = {}
    agents: dict[str, Json] = Field(default={}, description="By cell: what the keys hold of its agent")
    settings: dict[str, Json] = Field(default={}, description="By cell: its condition's file")
    answered_by: dict[str, str] = Field(default={}, description="By cell: the model that its replies name")
    cannot_vary: tuple[str, ...] = Field(
        default=(), description="The cells whose agent answers alike every time"
    )
    headline: dict[str, str] = Field(default={}, description="As `Study.headline`")
    score_ranges: dict[str, tuple[float, float] | None] = Field(default={}, description="As in `Study`")
    aliases: dict[str, str] = Field(default={}, description="As in `Study`")
    failed_checks: dict[str, str] = Field(default={}, description="Integrity checks, each with its reason")
    observed: Json = Field(default={}, repr=False, description="As `Study.observed`")
    held_out: tuple[str, ...] = Field(default=(), description="Cases that may be shown only in totals")
    inputs: Json = Field(default={}, description="As `Study.inputs`. Format 1 has none")
    cases: dict[str, CaseFacts] = Field(default={}, description="By id")

    @property
    def data_version(self) -> str | None:
        """The name of the data under test, if its study names versions of it."""
        return self.factors.get(DATA)

    @property
    def data_hash(self) -> str | None:
        return self.hashes.get(DATA)

    @property
    def is_about_new_cases(self) -> bool:
        """Its study asks how well an agent generalizes, which `verdict_new_cases` answers."""
        return any(each.get("kind") in KINDS_ABOUT_NEW_CASES for each in self.settings.values())

    def facts(self, case: str) -> CaseFacts:
        return self.cases.get(case) or CaseFacts()

    def cell_hash(self, cell: str) -> str:
        """Changes when the cell's agent or condition does."""
        return hash_json([self.agents.get(cell), self.settings.get(cell)])

    def versions(self, cell: str) -> dict[str, str]:
        """The label of each of a cell's skills and servers."""
        return cast(dict[str, str], self.settings.get(cell, {}).get("versions", {}))

    def short_versions(self, cell: str) -> dict[str, str]:
        """The same, with a hash only where another of the cells has the same version."""
        return shortest(self.versions(cell), map(self.versions, self.settings))


class ScoreSheet(Header):
    """`docs/formats.md` describes its file."""

    rows: tuple[ScoreRow, ...] = ()

    @property
    def header(self) -> Header:
        return Header.model_construct(**{name: getattr(self, name) for name in Header.model_fields})

    @classmethod
    def parse(cls, text: str, where: object) -> "ScoreSheet":
        content = parse_json(text, where)
        require_readable(where, content, FORMAT)
        return with_case_facts(validated(cls, content, where))

    @classmethod
    def from_evaluation(cls, evaluation: Evaluation) -> "ScoreSheet":
        study = evaluation.study
        cells = [results[0].cell for results in evaluation.cells]
        return cls(
            study=study.config.name,
            hashes=study.hashes(),
            factors=study.factors(),
            agents={cell.name: cell.contestant.identity for cell in cells},
            settings={cell.name: cell.setting for cell in cells},
            answered_by={
                results[0].cell.name: model
                for results in evaluation.cells
                if (model := latest_model(results))
            },
            cannot_vary=tuple(cell.name for cell in cells if cell.contestant.cannot_vary),
            headline=dict(study.headline),
            score_ranges=dict(study.score_ranges),
            aliases=dict(study.aliases),
            failed_checks={name: each.reason for name, each in evaluation.checks.items() if not each.passed},
            observed=study.observed(),
            held_out=tuple(case.id for case in study.checked_cases if case.held_out),
            inputs=study.inputs(),
            cases={case.id: CaseFacts.of(case, study.marking(case)) for case in study.checked_cases},
            rows=tuple(map(ScoreRow.of, evaluation.results)),
        )

    def to_text(self) -> str:
        """JSON with a row on each line, so that git shows which trials changed."""
        unused = {name for name in ("answered_by", "cannot_vary") if not getattr(self, name)}
        head = self.model_dump_json(exclude={"cases", "rows", *unused}).removesuffix("}")
        cases = ",\n".join(
            f"{json.dumps(case)}:{facts.model_dump_json(exclude_defaults=True)}"
            for case, facts in self.cases.items()
        )
        rows = ",\n".join(row.model_dump_json(exclude_defaults=True) for row in self.rows)
        return f'{head},"cases":{{\n{cases}\n}},"rows":[\n{rows}\n]}}\n'

    def only(self, keep: Callable[[ScoreRow], bool]) -> "ScoreSheet":
        return self.model_copy(update={"rows": tuple(filter(keep, self.rows))})


def with_case_facts(sheet: ScoreSheet) -> ScoreSheet:
    """Converts a sheet of format 1, or one from another tool's log, which says nothing of its cases.

    Their hashes stay empty, for unknown. A case is undecided if the data does not give its reference.
    """
    if sheet.cases:
        return sheet
    references = {row.case: row.reference for row in sheet.rows}
    observed, cases = sheet.observed or references, {}
    for case, reference in references.items():
        value = observed.get(case, reference)
        counts_nothing = value == 0 and isinstance(reference, str)  # An unanswerable question.
        cases[case] = CaseFacts(undecided=not (counts_nothing or same_value(value, reference)))
    return sheet.model_copy(update={"format": FORMAT, "observed": observed, "cases": cases})


SEALED = "sealed:"
Known = Mapping[str, tuple[str, Sequence[JsonValue]]]
"""By case: its prompt, and values that its reference may have had."""


def is_sealed(value: JsonValue) -> bool:
    return isinstance(value, str) and value.startswith(SEALED)


def seal(value: JsonValue, prompt: str) -> JsonValue:
    """A hash that still shows whether a value has moved. Without the prompt, nobody can try values on it."""
    if value is None or is_sealed(value):
        return value
    rounded = f"{value:.9e}" if isinstance(value, int | float) else value
    return SEALED + hash_json([SEALED, prompt, rounded])[:KEY_CHARACTERS]


def with_held_out(sheet: ScoreSheet, cases: Iterable[str]) -> ScoreSheet:
    """These cases count as held out too, though they may not have been when they were scored."""
    present = {*sheet.observed, *(row.case for row in sheet.rows)}
    held_out = dict.fromkeys([*sheet.held_out, *(case for case in cases if case in present)])
    rows = (row.model_copy(update={"held_out": True}) if row.case in held_out else row for row in sheet.rows)
    return sheet.model_copy(update={"held_out": tuple(held_out), "rows": tuple(rows)})


def sealed(sheet: ScoreSheet, prompts: Mapping[str, str]) -> ScoreSheet:
    """`prompts` has the prompt of each held-out case. Their scores stay, without the reasons."""
    sheet = with_held_out(sheet, prompts)
    # An old sheet may hold a case that has since been removed, so that its own prompt is lost.
    prompts = dict.fromkeys(sheet.held_out, "".join(prompts.values())) | dict(prompts)
    observed = {
        case: seal(value, prompts[case]) if case in prompts else value
        for case, value in sheet.observed.items()
    }
    rows = tuple(_sealed_row(row, prompts[row.case]) if row.case in prompts else row for row in sheet.rows)
    return sheet.model_copy(update={"observed": observed, "rows": rows})


def unsealed(sheet: ScoreSheet, known: Known) -> ScoreSheet:
    """Each seal of a known value gives way to that value. Any other stays."""
    values = {seal(value, prompt): value for prompt, own in known.values() for value in own}

    def opened(value: JsonValue) -> JsonValue:
        return values.get(value, value) if is_sealed(value) else value

    rows = tuple(
        row.model_copy(update={"reference": opened(row.reference)}) if row.held_out else row
        for row in sheet.rows
    )
    observed = {case: opened(value) for case, value in sheet.observed.items()}
    return sheet.model_copy(update={"observed": observed, "rows": rows})


def _sealed_row(row: ScoreRow, prompt: str) -> ScoreRow:
    scores = {name: score.model_copy(update={"reason": ""}) for name, score in row.scores.items()}
    return row.model_copy(update={"reference": seal(row.reference, prompt), "answer": None, "scores": scores})
