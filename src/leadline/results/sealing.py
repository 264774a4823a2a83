"""Takes held-out references and answers out of a score sheet, since git tracks it."""

from collections.abc import Iterable, Mapping, Sequence

from pydantic import JsonValue

from leadline.core.hashing import hash_json
from leadline.results.scoresheets import KEY_CHARACTERS, ScoreRow, ScoreSheet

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
