"""The sheet that gives a person the questions' wording alone, and brings back their answers or code."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from leadline.core.disk.files import write_atomically
from leadline.core.errors import InputError
from leadline.core.hashing import hash_json
from leadline.data.tables.loading import read_numbered_rows
from leadline.data.tables.sheets import load_sheet
from leadline.data.text import read_text
from leadline.report.numbers import csv_text
from leadline.studies.readiness.answers import is_declined
from leadline.studies.readiness.questions import Question
from leadline.studies.readiness.second_references import SecondReference
from leadline.tracking.imported import NUMBERS, AnswerRow, ImportedTrial, is_table, trial_of_row

COLUMNS = ("id", "question", "person", "answer", "sql", "python")
PACKET_ID = re.compile(r"ask-[0-9a-f]{10}", re.IGNORECASE)


class PacketRow(AnswerRow):
    question: str = ""
    sql: str = ""
    python: str = ""


def packet_id(question: Question) -> str:
    """A question's own id, or its place, may tell its tier. This one also lapses with the wording."""
    return f"ask-{hash_json(question.prompt)[:10]}"


def write_sheet(questions: Sequence[Question], path: Path) -> None:
    if path.suffix.lower() != ".csv":
        raise InputError(
            f"A packet is written as CSV, so name it {path.stem}.csv. It may come back as .xlsx."
        )
    if path.exists():
        raise InputError(f"{path} exists, and may hold somebody's work. Name another file.")
    rows = [{"id": packet_id(each), "question": each.prompt} for each in sorted(questions, key=packet_id)]
    write_atomically(path, csv_text(COLUMNS, rows).encode("utf-8-sig"))  # Excel needs the mark to read UTF-8.


def is_packet(path: Path) -> bool:
    rows = read_numbered_rows(path, ["id"]).by_line.values() if is_table(path) else ()
    return any(PACKET_ID.fullmatch(row.get("id", "")) for row in rows)


def read_packet(
    path: Path, questions: Sequence[Question], author: str | None
) -> tuple[list[ImportedTrial], list[SecondReference]]:
    """Its answers and its code. A row that has neither was not attempted.

    `author` stands in place of the sheet's names. A sheet with a single name needs it in only one row.
    """
    rows = load_sheet(path, PacketRow, numbers=NUMBERS, mixed=["answer"])
    cases = {packet_id(each): each.id for each in questions}
    names = {(row.person, row.model) for row in rows.values() if row.person or row.model}
    trials, seconds, problems = [], dict[tuple[str, str], SecondReference](), []
    for line, row in rows.items():
        if not (row.answer or row.sql or row.python):
            continue
        if len(names) < 2:
            person, model = next(iter(names), (author, None))
            row = row.model_copy(update={"person": person, "model": model})
        if not (case := cases.get(row.id.lower())):
            problems.append(f"line {line}: no question has this id and wording now. Remove the row")
        elif not (by := author or row.person or row.model):
            problems.append(f"line {line}: nobody is named. Write the author's name under `person`")
        else:
            trials += [replace(trial_of_row(f"{path}, line {line}", row), case=case)] if row.answer else []
            for each in _code_of(row, case, by, path.parent):
                if seconds.setdefault((case, each.label), each) != each:
                    problems.append(f"line {line}: an earlier row has other code by {each.label}. Keep one")
    if problems:
        raise InputError.first_of(f"{path} cannot be imported", problems)
    if not (trials or seconds):
        raise InputError(f"{path} is not filled in. It needs something under answer, sql or python.")
    return trials, list(seconds.values())


def _code_of(row: PacketRow, case: str, by: str, folder: Path) -> Iterator[SecondReference]:
    """`NOT AVAILABLE` in place of code says that the data has no answer."""
    if any(code and is_declined(code) and code.upper().startswith("NOT") for code in (row.sql, row.python)):
        yield SecondReference(case=case, by=by, sql="SELECT NULL")
        return
    if row.sql:
        yield SecondReference(case=case, by=by, sql=row.sql)
    if row.python:
        is_file = re.fullmatch(r"[^\n#]+\.py", row.python)
        script = read_text(folder / row.python) if is_file else row.python
        if not script.strip():
            raise InputError(f"{folder / row.python} is empty. It must print the value.")
        yield SecondReference(case=case, by=by, script=script)
