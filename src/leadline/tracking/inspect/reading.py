"""Reads Inspect AI logs, ours and anyone's. Inspect itself is loaded only when one is read."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from pydantic import ValidationError

from leadline.core.agents import Role
from leadline.core.errors import InputError
from leadline.core.hashing import hash_json
from leadline.core.records import Outcome, Step, Usage
from leadline.core.results import CORRECT, Score
from leadline.results.scoresheets import ScoreRow, ScoreSheet, with_case_facts
from leadline.tracking.inspect.scores import METADATA_KEY, ScoreReader, require_inspect

if TYPE_CHECKING:
    from inspect_ai.log import EvalLog, EvalSample
    from inspect_ai.model import ChatMessage

FOREIGN_CONDITION = "inspect"
GROUP_KEYS = ("cluster", "group")


@dataclass(frozen=True)
class LoggedSample:
    id: str
    epoch: int
    model: str
    effort: str
    condition: str
    input: str
    target: str | list[str]
    outcome: Outcome
    scores: dict[str, Score]
    role: Role | None = None
    """Known only in Leadline's own logs."""

    @property
    def answer(self) -> str:
        return self.outcome.answer


def read_samples(path: Path) -> list[LoggedSample]:
    """Every trial that a log holds. A folder stands for its newest run."""
    samples = []
    for read in _read_run(path):
        reader, cell = ScoreReader(read), _cell(read)
        role = next((each for each in get_args(Role) if each == cell.get("role")), None)
        samples += [
            LoggedSample(
                *(str(each.id), each.epoch, cell["model"], cell["effort"], cell["condition"]),
                *(_prompt(each), each.target, _outcome(each), reader.scores(each), role),
            )
            for each in read.samples or ()
            if _ours(each.metadata).get("status") != "missing"
        ]
    return samples


def read_eval_log(path: Path) -> ScoreSheet:
    """A log's scores. A folder stands for its newest run, which has a log for each cell."""
    try:
        sheets = list(map(_sheet, _read_run(path)))
    except ValidationError as error:
        where = f"{path}, which another version of Leadline may have written,"
        raise InputError.invalid(where, error) from None
    merged = {
        name: {key: value for sheet in sheets for key, value in getattr(sheet, name).items()}
        for name in ("agents", "settings", "failed_checks")
    }
    rows = tuple(row for sheet in sheets for row in sheet.rows)
    if len({(row.cell, row.case, row.repeat) for row in rows}) < len(rows):
        raise InputError(f"{path} holds the same model, sample and epoch twice. Name a single log.")
    return with_case_facts(sheets[0].model_copy(update={**merged, "rows": rows}))


def log_files(folder: Path) -> list[Path]:
    """Inspect starts the name of a JSON log with its date."""
    return sorted([*folder.glob("*.eval"), *folder.glob("????-??-??T*.json")])


def _read_run(path: Path) -> list["EvalLog"]:
    require_inspect()
    if not path.is_dir():
        return [_read(path)]
    headers = {file: _read(file, header_only=True).eval for file in log_files(path)}
    if not headers:
        raise InputError(f"{path} holds no .eval file.")
    # By its own date first, as a copy or a checkout gives files new times.
    ages = {
        file: (datetime.fromisoformat(each.created).timestamp(), file.stat().st_mtime_ns)
        for file, each in headers.items()
    }
    newest = headers[max(ages, key=lambda file: ages[file])]
    if not newest.run_id:
        return [_read(file) for file, each in headers.items() if each is newest]
    run = (newest.run_id, newest.task)
    return [_read(file) for file, each in headers.items() if (each.run_id, each.task) == run]


def _read(path: Path, *, header_only: bool = False) -> "EvalLog":
    from inspect_ai.log import read_eval_log as read_log

    if not path.is_file():
        raise InputError(f"{path} does not exist. Give an Inspect log, or a folder of them.")
    try:
        read = read_log(path.absolute(), header_only=header_only, resolve_attachments="core")
    except Exception as fault:  # Its zip, zstd, JSON and schema layers each raise their own.
        cause = f"{type(fault).__name__}: {str(fault)[:200]}"
        raise InputError(f"{path} is not a sound Inspect log ({cause}). Copy or write it again.") from None
    if not (header_only or read.samples):
        raise InputError(f"{path} holds no samples. Let the evaluation finish, without --no-log-samples.")
    return read


def _ours(metadata: dict[str, Any] | None) -> dict[str, Any]:
    found = (metadata or {}).get(METADATA_KEY)
    return found if isinstance(found, dict) else {}


def _cell(read: "EvalLog") -> dict[str, str]:
    config = read.eval.model_generate_config
    effort = config.effort or config.reasoning_effort or "default"
    foreign = {"model": read.eval.model, "effort": effort, "condition": FOREIGN_CONDITION}
    return {**foreign, **_ours(read.eval.metadata).get("cell", {})}


def _sheet(read: "EvalLog") -> ScoreSheet:
    reader = ScoreReader(read)
    rows = list(_rows(read, reader))
    if ours := _ours(read.eval.metadata).get("sheet"):
        sheet = ScoreSheet.model_validate({**ours, "rows": rows})
    else:
        sheet = _foreign_sheet(read, reader.names, rows)
    failed = dict(sheet.failed_checks)
    if read.status != "success":
        failed["log_finished"] = f"The status of {read.location} is '{read.status}'."
    if read.invalidated:
        failed["log_valid"] = f"Samples of {read.location} are marked as invalid."
    return sheet.model_copy(update={"failed_checks": failed})


def _foreign_sheet(read: "EvalLog", names: list[str], rows: list[ScoreRow]) -> ScoreSheet:
    values = {name: {value for row in rows if (value := row.value(name)) is not None} for name in names}
    aliases = {CORRECT: names[0]} if names and CORRECT not in names and values[names[0]] <= {0, 1} else {}
    for alias, name in aliases.items():
        rows = [
            row.model_copy(update={"scores": {alias: row.scores[name], **row.scores}})
            if name in row.scores
            else row
            for row in rows
        ]
    samples = read.samples or []
    return ScoreSheet(
        study=read.eval.task,
        hashes={
            "inputs": hash_json({str(each.id): _prompt(each) for each in samples}),
            "targets": hash_json({str(each.id): each.target for each in samples}),
        },
        agents={rows[0].cell: {"model": read.eval.model, "steps": [step.solver for step in read.plan.steps]}},
        headline={name: name for name in names},
        score_ranges={name: None for name in names if not all(0 <= value <= 1 for value in values[name])},
        aliases=aliases,
        rows=tuple(rows),
    )


def _rows(read: "EvalLog", reader: ScoreReader) -> Iterator[ScoreRow]:
    cell, groups = _cell(read), {}
    for sample in read.samples or ():
        outcome, case = _outcome(sample), str(sample.id)
        facts = {
            "group": next((str(sample.metadata[key]) for key in GROUP_KEYS if key in sample.metadata), case),
            "reference": _reference(sample.target),
            "status": outcome.status,
            "cost_usd": outcome.usage.usd if outcome.priced else None,
            "seconds": outcome.seconds,
            **_ours(sample.metadata),
        }
        groups[case] = facts["group"]
        scores = {} if sample.error else reader.scores(sample)
        yield ScoreRow.model_validate(
            {**cell, **facts, "case": case, "repeat": sample.epoch, "scores": scores}
        )
    if read.status == "success" and _ours(read.eval.metadata):
        return  # We list our missing trials as samples.
    logged = {(str(sample.id), sample.epoch) for sample in read.samples or ()}
    for case in map(str, read.eval.dataset.sample_ids or ()):
        for epoch in range(1, (read.eval.config.epochs or 1) + 1):
            if (case, epoch) not in logged:
                absent = {"case": case, "repeat": epoch, "group": groups.get(case, case), "status": "missing"}
                yield ScoreRow.model_validate({**cell, **absent})


def _reference(target: str | list[str]) -> Any:
    """A number if it is one, so that `compare` sees no drift between 3 and "3"."""
    try:
        number = json.loads(target, parse_constant=str) if isinstance(target, str) else None
    except (ValueError, RecursionError):
        return target
    is_number = isinstance(number, int | float) and not isinstance(number, bool) and abs(number) < math.inf
    return number if is_number else target


def _prompt(sample: "EvalSample") -> str:
    if isinstance(sample.input, str):
        return sample.input
    return "\n\n".join(message.text for message in sample.input if message.role == "user")


def _outcome(sample: "EvalSample") -> Outcome:
    steps, used = tuple(_steps(sample.messages)), list(sample.model_usage.values())
    limit = sample.limit and (sample.limit.reason or f"{sample.limit.type} limit of {sample.limit.limit:g}")
    return Outcome(
        status="error" if sample.error else "limit" if limit else "finished",
        answer=sample.output.completion,
        reason=sample.error.message if sample.error else limit or "",
        transcript=steps,
        usage=Usage(
            input_tokens=sum(each.input_tokens for each in used),
            cache_write_tokens=sum(each.input_tokens_cache_write or 0 for each in used),
            cache_read_tokens=sum(each.input_tokens_cache_read or 0 for each in used),
            output_tokens=sum(each.output_tokens for each in used),
            usd=sum(each.total_cost or 0 for each in used),
        ),
        priced=_ours(sample.metadata).get("cost_usd") is not None
        or (bool(used) and all(each.total_cost is not None for each in used)),
        turns=sum(step.kind == "model" for step in steps),
        tool_calls=sum(step.kind == "tool" for step in steps),
        seconds=sample.total_time if sample.working_time is None else sample.working_time,
    )


def _steps(messages: list["ChatMessage"]) -> Iterator[Step]:
    arguments: dict[str | None, dict[str, Any]] = {}
    for message in messages:
        if message.role == "assistant":
            arguments |= {call.id: call.arguments for call in message.tool_calls or ()}
            yield Step(kind="model", text=message.text)
        elif message.role == "tool":
            yield Step(
                kind="tool",
                tool=message.function or "",
                arguments=arguments.get(message.tool_call_id, {}),
                text=message.text or (message.error.message if message.error else ""),
                failed=message.error is not None,
                details=_ours(message.metadata),
            )
