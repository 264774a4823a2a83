"""The trials in which a model drafts questions, and then answers each from its wording alone."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from leadline.core.cases import Case, Input
from leadline.core.cells import Cell
from leadline.core.errors import InputError, validated
from leadline.core.hashing import hash_json
from leadline.core.results import Grade, Result
from leadline.core.studies import AbstractStudy, StudyConfig
from leadline.core.trials import Trial
from leadline.studies.readiness.config import ReadinessSetting
from leadline.studies.readiness.questions import Question
from leadline.studies.readiness.study import ReadinessStudy

PER_TRIAL = 10
DRAFTING = """\
You write questions that test whether an agent can work with a scientific data release. Explore the data
first, and run each query before you hand it in.

A good question is one that a scientist would ask, and that cannot be answered without the data. Its wording
names the units, the period, the filters and how ties are broken, so that it allows one answer, and does not
give away the SQL. Seek out the traps that this data really has, such as quality flags, repeated rows and
absent zeros. Mix the tiers: retrieval, joins, analysis, and a few that are unanswerable, as they ask for
something just outside the data.

End your reply with one JSON object for each question, each on its own line, with these keys:
- `text`: the question. Whoever answers sees this and the data, and nothing else.
- `kind`: number, text, date, list, parts, or none for an unanswerable question.
- `sql`: one DuckDB SELECT that gives the answer as one cell, with no clock, random value or unbroken tie. For
  a list it gives an item in each row, for parts a column for each part, and for none a count that is 0.
- `tol`: for a number that is no count, what honest rounding needs, as {"abs": 0.05} or {"rel": 0.01}.
- `parts`: for that kind, as {"mean": {"kind": "number", "tol": {"abs": 0.05}}, "site": {"kind": "text"}}.
- `tier`: as above.
- `group`: a short name that questions share if one mistake would fail them all.
- Where they apply: `unit`, and `ordered`, which is true if a list's order counts."""
"""It is in paid keys, as are `CHECKING` and the wording of `set_case`."""
CHECKING = "Another author wrote this question. Answer it as it is worded."
"""It also keeps these trials out of the study's own results, which they would flatter: drafts are accepted
because these trials were right."""
KEYS = ("text", "kind", "sql", "tol", "parts", "tier", "group", "unit", "ordered")
"""A model has no say in any other, such as `python`, `answer` or `held_out`."""
OBJECT_START = re.compile(r"""\{\s*["'](?:text|kind|sql|tier|id|question|group|tol|unit)["']\s*:""")


class Drafting(AbstractStudy[StudyConfig, ReadinessSetting]):
    """Puts these cases to a model under a condition of the study, with their own system prompt."""

    config_type = StudyConfig
    setting_type = ReadinessSetting

    def __init__(self, study: ReadinessStudy, cases: Sequence[Case]) -> None:
        config = study.config.model_copy(update={"name": f"{study.config.name}~drafts"})
        super().__init__(config, study.project, study.sandbox)
        self._study, self._cases = study, cases

    def cases(self) -> Sequence[Case]:
        return self._cases

    def trial(self, cell: Cell, case: Case, repeat: int) -> Trial:
        usual = self._study.trial(cell, case, repeat)
        system = case.input.system or f"{usual.case.input.system}\n\n{CHECKING}"
        task = usual.case.input.model_copy(update={"system": system})
        return replace(usual, case=case.model_copy(update={"input": task}))

    def require_current(self) -> None:
        self._study.require_current()

    def keep_version(self) -> None:
        self._study.keep_version()

    def gold_paths(self) -> Sequence[Path]:
        return self._study.gold_paths()

    def gold_passages(self) -> Mapping[str, Sequence[str]]:
        return self._study.gold_passages()

    def given_paths(self) -> Sequence[Path]:
        return self._study.given_paths()

    def hashes(self) -> dict[str, str]:
        return self._study.hashes()

    def grade(self, result: Result) -> Grade:
        raise NotImplementedError("A draft is flagged, and not scored.")


def set_case(number: int, count: int, seed: int, tables: Sequence[str]) -> Case:
    """Sets start from different tables, so that they overlap less. None depends on the study's questions."""
    start = f" Start from the table {sorted(tables)[(seed + number) % len(tables)]}." if tables else ""
    prompt = f"Which {count} questions would you ask? This is set {seed}.{number}, one of several.{start}"
    name = f"set-{seed}.{number}"
    return Case(id=name, input=Input(system=DRAFTING, prompt=prompt), reference=None, group=name)


def wording_case(question: Question) -> Case:
    return Case(id=question.id, input=Input(prompt=question.prompt), reference=None, group=question.id)


def read_reply(reply: str, model: str) -> tuple[list[Question], list[str]]:
    """Each question that the reply holds whole, and what is wrong with the others."""
    questions, problems = [], []
    for number, entry in enumerate(_entries(reply), start=1):
        if entry is None:
            problems.append(f"entry {number} is not valid JSON, or is cut short")
        elif not isinstance(entry.get("sql"), str):
            problems.append(f"entry {number} has no `sql`")
        else:
            given = {key: entry[key] for key in KEYS if entry.get(key) is not None}
            try:
                read = validated(
                    Question, {**given, "id": "M", "origin": f"model:{model}"}, f"entry {number}"
                )
                questions.append(read.model_copy(update={"id": draft_id(read)}))
            except InputError as error:
                problems.append(" ".join(str(error).split()))
    return questions, problems if questions or problems else ["it holds no question"]


def draft_id(question: Question) -> str:
    """It changes with anything that the model wrote."""
    return f"M-{hash_json(question.model_dump(mode='json', include={*KEYS, 'origin'}))[:8]}"


def _entries(reply: str) -> Iterator[dict[str, Any] | None]:
    """Each object is read alone, so that fences, prose or a broken neighbour cost it nothing."""
    decoder, end = json.JSONDecoder(strict=False), 0
    for start in (each.start() for each in OBJECT_START.finditer(reply)):
        if start >= end:
            try:
                entry, end = decoder.raw_decode(reply, start)
            except (ValueError, RecursionError):
                yield None
            else:
                yield entry
