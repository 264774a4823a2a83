"""Finds the references that another fair reading of a release's files would change."""

import json
import re
import shlex
import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from leadline.core.conditions import Mount
from leadline.core.disk.files import scratch_folder
from leadline.core.errors import InputError
from leadline.core.hashing import hash_json
from leadline.data.notes import Doubt
from leadline.data.releases.choices import Choice, choices
from leadline.data.releases.local_releases import LocalRelease
from leadline.data.releases.opening import Release
from leadline.studies.readiness.prompts import DATABASE
from leadline.studies.readiness.questions import Question
from leadline.studies.readiness.references import QueryResult, same_reference

RunCode = Callable[[Sequence[Question], Mount, Callable[[], Path]], list[QueryResult]]
"""Runs questions' code on a release, given as a mount for scripts and as a database for SQL."""

UNNAMED_COLUMNS = re.compile(
    r"(?<!count\()\*|#\d|\b(natural|columns|(un)?pivot|summarize)\b|\bas \w+ ?\(\w+[,)]"
)
"""Ways in which SQL reads a column without naming it."""
FAILURE = re.compile(r"the SQL fails: (Binder|Conversion|Invalid Input)|its script fails")
ORDERS = re.compile(
    r"(?i)<(?!>)|(?<!<)>|\b(order by|between|(arg_?)?(min|max)(_by)?|least|greatest|median)\b"
)
CONVERTS = re.compile(r"(?i)::|cast ?\(|strptime|substr|split|regexp_extract")


class _UnreadableError(Exception):
    """The file cannot be read in the other way, so that is no fair reading."""


def with_guesses_tried(
    release: Release, mount: Mount, asked: Sequence[tuple[Question, str, QueryResult]], run: RunCode
) -> list[QueryResult]:
    """The results, marked unsound where a guess decides one. `asked` has each one's question and code."""
    assert isinstance(release, LocalRelease)  # Only files are guessed at.
    results, tables = [result for _, _, result in asked], [reading.table for reading in release.readings]
    for reading, doubt in ((table, each) for table in release.readings for each in table.doubts):
        readers = {
            at: question
            for at, (question, code, result) in enumerate(asked)
            if not result.timed_out and _reads(question, code, reading.table, doubt.column, tables)
        }
        if not readers:
            continue
        taken, *others = choices(release, reading, doubt)
        tried = [(other, _results_under(other, mount, list(readers.values()), run)) for other in others]
        for place, (at, question) in enumerate(readers.items()):
            rivals = [
                (other, found[place])
                for other, found in tried
                if found and not _rules_out(question, asked[at][1], found[place])
            ]
            if not all(same_reference(question, results[at].text, rival.text) for _, rival in rivals):
                cause = _refusal(doubt, [(taken, results[at]), *rivals])
                results[at] = _refused(results[at], cause)
    return results


def _reads(question: Question, code: str, table: str, column: str, tables: Sequence[str]) -> bool:
    """It errs towards yes, which only costs a run."""
    code = " ".join(code.lower().replace('""', '"').split())
    if table.lower() not in code and any(each.lower() in code for each in tables):
        return False
    is_plain_sql = not question.script and code.count("select") >= code.count("from")
    return column.lower() in code or not is_plain_sql or bool(UNNAMED_COLUMNS.search(code))


def _rules_out(question: Question, code: str, result: QueryResult) -> bool:
    """Code that cannot run under a reading was written for the other, unless it sorts bare text."""
    bare = re.sub(r"'[^']*'", "", code)
    sorts_text = not question.script and ORDERS.search(bare) and not CONVERTS.search(bare)
    return bool(FAILURE.match(result.problem or "")) and not sorts_text


def _results_under(
    choice: Choice, mount: Mount, questions: Sequence[Question], run: RunCode
) -> list[QueryResult]:
    """Empty if the file cannot be read so. Nothing is built for a value that the cache holds."""

    def fill(folder: Path) -> None:
        shutil.copytree(mount.folder(), folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
        folder.chmod(0o755)
        load(folder / DATABASE)

    def load(database: Path) -> Path:
        try:
            choice.load_into(database)
        except InputError as error:
            raise _UnreadableError from error
        return database

    # The memo's name hashes the release's files and the reader's code.
    digest = hash_json([mount.digest, choice.release.memo.name, choice.id])
    with scratch_folder(mount.cache) as scratch:
        database = cache(lambda: load(shutil.copyfile(mount.folder() / DATABASE, scratch / DATABASE)))
        try:
            return run(questions, replace(mount, digest=digest, fill=fill), database)
        except _UnreadableError:
            return []


def _refused(result: QueryResult, cause: str) -> QueryResult:
    """A query that gives nothing as the file is read may have been written for the other reading."""
    if result.text is None:
        return replace(result, problem=cause)
    return replace(result, unsound=(*result.unsound, cause))


def _refusal(doubt: Doubt, readings: Sequence[tuple[Choice, QueryResult]]) -> str:
    lines = [f"its reference rests on a guess. {doubt.text} Declare one reading in datapackage.json:"]
    for at, (choice, result) in enumerate(readings):
        value = (result.text or f"no value ({result.problem or 'NULL'})")[:200]
        declared = json.dumps(choice.lines, ensure_ascii=False)
        # A snapshot has no `files` once its source is gone or overwritten.
        place = str(choice.release.source) if choice.release.files else f"release={choice.release.name}"
        command = f"leadline tables {shlex.quote(place)} --describe --write"
        lines += [
            f"{'otherwise' if at else 'as read'} it is {value}: {declared}",
            f"  {command} --choose {choice.id}",
        ]
    return "\n    ".join(lines)
