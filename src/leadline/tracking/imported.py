"""Reads trials that were run elsewhere: a table of answers, Claude Code transcripts or Inspect AI logs."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from leadline.agents.claude_code import parse_stream
from leadline.core.agents import Role
from leadline.core.errors import InputError
from leadline.core.records import Json, Outcome, Usage
from leadline.data.tables.sheets import load_sheet
from leadline.data.text import read_text
from leadline.tracking.inspect.reading import FOREIGN_CONDITION, LoggedSample, log_files, read_samples

Amount = Annotated[float | None, Field(ge=0, allow_inf_nan=False)]
Count = Annotated[int | None, Field(ge=0)]

TRANSCRIPT_MARK = "leadline_transcript"
"""The key of a transcript's first line, which tells it from Claude Code's file of the same name."""
TAR_SUFFIXES = (".tar.gz", ".tgz")
NUMBERS = ("cost_usd", "turns", "seconds", "n_tool_calls", "n_forbidden", "n_sandbox_deny")
LAYOUT = "<model>_<effort>/<condition>/<question>_r<repeat>/transcript.jsonl"
_TRIAL_FOLDER = re.compile(r"(?P<case>.+)_r(?P<repeat>[1-9]\d*)")
_CONFIG_FOLDER = re.compile(
    r"(?:\d{4}-\d\d-\d\d_)?(?P<model>.+?)(?:_(?P<effort>default|low|medium|high|xhigh|max))?"
)
_INSPECT_ANSWER = re.compile(r"^[*_ ]*ANSWER[*_ ]*:(.+)", re.IGNORECASE | re.MULTILINE)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ImportedTrial:
    where: str
    labels: Mapping[str, str | None]
    """Its model, effort and condition, as far as the source says."""
    case: str
    repeat: int
    outcome: Outcome
    environment: Json = field(default_factory=dict)
    role: Role | None = None
    then: Outcome | None = None
    """That of the trial which follows from it, as a harmonizer's does from a curator's."""
    faults: Sequence[str] = ()
    """What makes it invalid. The same outcome without these is another import."""


class AnswerRow(BaseModel):
    id: str
    model: str | None = None
    person: str | None = Field(default=None, description="In place of `model`: a person's or a group's name")
    effort: str | None = None
    condition: str | None = None
    rep: int = Field(default=1, gt=0, le=10_000)
    answer: str = ""
    completed: bool = True
    cost_usd: Amount = None
    seconds: Amount = None
    turns: Count = None
    n_tool_calls: Count = None
    n_forbidden: Count = None
    n_sandbox_deny: Count = None


def is_table(path: Path) -> bool:
    return path.is_file() and not path.name.lower().endswith((".eval", *TAR_SUFFIXES))


def read_imported(path: Path) -> list[ImportedTrial]:
    if path.suffix.lower() == ".eval" or (path.is_dir() and log_files(path)):
        return _inspect_log(path)
    if path.is_dir():
        return _transcripts(path)
    if path.name.lower().endswith(TAR_SUFFIXES):
        raise InputError(f"{path} is packed. Unpack it with `tar xf`, and import the folder.")
    rows = load_sheet(path, AnswerRow, numbers=NUMBERS, mixed=["answer"])
    if not any(row.answer for row in rows.values()):
        raise InputError(f"{path} has no answers. It needs a column named answer.")
    return [trial_of_row(f"{path}, line {line}", row) for line, row in rows.items()]


def trial_of_row(where: str, row: AnswerRow) -> ImportedTrial:
    marked = not row.answer or _has_marker(row.answer)
    outcome = Outcome(
        status="finished" if row.completed else "limit",
        reason="" if row.completed else "It did not finish.",
        answer=row.answer if marked else f"FINAL ANSWER: {row.answer}",
        usage=Usage(usd=row.cost_usd or 0.0),
        priced=row.cost_usd is not None,
        seconds=row.seconds,
        turns=row.turns or 0,
        tool_calls=row.n_tool_calls or 0,
    )
    audit: Json = {"calls": row.n_tool_calls, "forbidden": row.n_forbidden, "denials": row.n_sandbox_deny}
    if row.model and row.person:
        raise InputError(f"{where} names both a model and a person. Keep the one that gave the answer.")
    labels = {"model": row.model or row.person, "effort": row.effort, "condition": row.condition}
    role: Role | None = "person" if row.person else None
    return ImportedTrial(where, labels, row.id, row.rep, outcome, {"audit": audit}, role)


def _has_marker(answer: str) -> bool:
    return "final answer" in answer.lower()


def _inspect_log(path: Path) -> list[ImportedTrial]:
    """The study marks the answers itself, so the log's own targets and scores are not used."""
    samples = read_samples(path)
    if not samples:
        raise InputError(f"{path} holds no trial that was run.")
    trials = []
    for sample, outcome in zip(samples, _marked_outcomes(samples, path), strict=True):
        condition = None if sample.condition == FOREIGN_CONDITION else sample.condition
        labels = {"model": sample.model, "effort": sample.effort, "condition": condition}
        cell = " / ".join(filter(None, labels.values()))
        where = f"{path}, sample {sample.id}, epoch {sample.epoch} of {cell}"
        trials.append(ImportedTrial(where, labels, sample.id, sample.epoch, outcome, role=sample.role))
    return trials


def _marked_outcomes(samples: Sequence[LoggedSample], path: Path) -> list[Outcome]:
    """A task that never asked for a FINAL ANSWER line is not marked wrong for the lack of one."""
    if any(each.condition != FOREIGN_CONDITION for each in samples):
        return [each.outcome for each in samples]
    outcomes = [each.outcome.model_copy(update={"answer": _with_marker(each.answer)}) for each in samples]
    if unread := sum(bool(each.answer) and not _has_marker(each.answer) for each in outcomes):
        # Where other replies have such a line, the task asked for one, and a reply without it is wrong.
        if not any(_has_marker(each.answer) or _INSPECT_ANSWER.search(each.answer) for each in samples):
            raise InputError(
                f"{path}: {unread} replies have several lines, and no reply has a FINAL ANSWER or ANSWER "
                "line, so their answers cannot be told. Import a table of id and answer instead."
            )
        log.warning("%s: %d replies have no FINAL ANSWER or ANSWER line, and count as wrong.", path, unread)
    return outcomes


def _with_marker(reply: str) -> str:
    if _has_marker(reply):
        return reply
    if stated := _INSPECT_ANSWER.findall(reply):
        return f"{reply}\n\nFINAL ANSWER: {stated[-1].strip()}"
    return f"FINAL ANSWER: {reply}" if len(reply.strip().splitlines()) == 1 else reply


def _transcripts(folder: Path) -> list[ImportedTrial]:
    trials = []
    for path in sorted(folder.resolve().rglob("*.jsonl")):
        if path.name == "transcript.jsonl" and path.is_file():
            _refuse_own_archive(folder, path)
        place = path.parent if path.name == "transcript.jsonl" else path.with_suffix("")
        if not (trial := _TRIAL_FOLDER.fullmatch(place.name)):
            if path.name == "transcript.jsonl":
                raise InputError(
                    f"Cannot tell which question {path} answers. Lay the folder out as {LAYOUT}."
                )
            continue
        config = _CONFIG_FOLDER.fullmatch(place.parent.parent.name)
        labels = {**(config.groupdict() if config else {}), "condition": place.parent.name}
        outcome = parse_stream(read_text(path).split("\n"), path)
        trials.append(ImportedTrial(str(path), labels, trial["case"], int(trial["repeat"]), outcome))
    if not trials:
        raise InputError(f"{folder} holds no transcript. Lay it out as {LAYOUT}.")
    return trials


def _refuse_own_archive(folder: Path, transcript: Path) -> None:
    with transcript.open("rb") as file:
        if TRANSCRIPT_MARK.encode() in file.readline(100):
            raise InputError(
                f"{folder} was written by `leadline export archive`, and cannot be imported: it lacks the "
                "cells' settings, and may lack held-out trials. Share trials with `dvc push` and `dvc pull`, "
                "or import the logs of `leadline export inspect --held-out`."
            )
