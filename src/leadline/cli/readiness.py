"""The commands of readiness studies: references, explain, release, tables and review."""

import shlex
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import leadline
from leadline.cli import exit_unless, options
from leadline.cli.printing import harmless, json_text, print_json, print_table, print_text
from leadline.core.errors import InputError

if TYPE_CHECKING:
    from leadline.core.studies import ReferenceMove
    from leadline.data.tables.dialects import TableReading


@click.group("references", cls=options.ListsByDefault)
def references_command() -> None:
    """List the references that differ between releases, or decide why they moved."""


@references_command.command("list")
@options.held_out
@options.as_json
@options.overrides
def list_moves(held_out: bool, as_json: bool, overrides: tuple[str, ...]) -> None:
    """List each reference that differs between releases, with its causes and its decision. The default."""
    moves = leadline.list_references(*overrides, held_out=held_out)
    if as_json:
        print_json(list(map(asdict, moves)))
    else:
        print_moves(moves, overrides)


@references_command.command("decide")
@click.option("--as", "reason", type=click.Choice(["corrected", "grown", "defect"]), required=True)
@click.option("--why", required=True, help="A few words for whoever reads the file later.")
@click.option("--all", "every", is_flag=True, help="Take every case that is undecided on the release.")
@click.option(
    "--cause",
    "causes",
    multiple=True,
    metavar="TABLE[.COLUMN]",
    help="Take every undecided case that has no other cause. Repeat it for cases with several.",
)
@options.as_json
@click.argument("words", nargs=-1, metavar="CASE... [release=NAME]")
def decide(
    reason: Any, why: str, every: bool, causes: tuple[str, ...], as_json: bool, words: tuple[str, ...]
) -> None:
    """Record why a release moved these references, in place of any earlier decision. It buys nothing.

    \b
    corrected  The earlier data was wrong. All releases are held to the new value.
    grown      Both were true in their time. Each release is held to its own.
    defect     This release is wrong. It is held to the earlier value.
    """
    cases, overrides = options.split_words(words)
    if every + bool(cases) + bool(causes) != 1:
        raise click.UsageError("Name the cases, or give --all, or give --cause.")
    decided, path = leadline.decide_references(
        cases or None, *overrides, reason=reason, why=why, causes=causes
    )
    if as_json:
        print_json({"cases": decided, "decision": reason, "file": str(path)})
    else:
        print_text(f"Recorded {', '.join(decided)} as {reason}. Commit {path}.")


def print_moves(moves: Sequence["ReferenceMove"], overrides: Sequence[str]) -> None:
    from leadline.report.reference_moves import causes_table, moves_table, proposal, undecided_by_cause

    print_table(moves_table(moves))
    if not (groups := undecided_by_cause(moves)):
        return
    print_table(causes_table(groups))
    print_text("\nSay why they moved:")
    study = [word for word in overrides if word.startswith("study=")]
    for group in groups:
        causes = [word for cause in group[0].causes for word in ("--cause", cause)]
        chosen = shlex.join(causes or [each.case for each in group])
        reason = proposal(group) or "corrected|grown|defect"
        where = shlex.join([f"release={group[0].release}", *study])
        print_text(f"  leadline references decide {chosen} --as {reason} --why TEXT {where}")


@click.command("explain")
@options.as_json
@click.argument("before", metavar="A")
@click.argument("after", metavar="B")
@options.overrides
def explain_command(as_json: bool, before: str, after: str, overrides: tuple[str, ...]) -> None:
    """Show what changed in each table, and which change moved each reference.

    A and B are as for `leadline compare`, such as release=v1 release=v2. It needs no model and no trial.
    """
    explanation = leadline.explain(before, after, *overrides)
    if as_json:
        print_json(explanation.to_json())
        return
    for table in explanation.as_tables():
        print_table(table)
    print_text("".join(f"\n{warning}" for warning in explanation.warnings))


@click.group("release")
def release_command() -> None:
    """Add a data release to a study."""


@release_command.command("add")
@click.option(
    "--rev", metavar="REV", help="Read SOURCE from this tag, branch or commit of its git repository."
)
@options.exclude
@click.option("--replace", is_flag=True, help="Replace the release NAME. The old one stays in the history.")
@options.held_out
@options.as_json
@click.argument("name")
@click.argument("source")
@options.overrides
def add(
    rev: str | None,
    exclude: tuple[str, ...],
    replace: bool,
    held_out: bool,
    as_json: bool,
    name: str,
    source: str,
    overrides: tuple[str, ...],
) -> None:
    """List a release after the others, make it the one under test, and say what it moves.

    SOURCE is a folder, a zip, a DuckDB or SQLite file, a catalog.json or a Croissant record.
    """
    from leadline.studies.readiness.explain.explanations import changes_table

    added = leadline.add_release(
        name, source, *overrides, rev=rev, exclude=exclude, replace=replace, held_out=held_out
    )
    if as_json:
        print_json(added.to_json())
        return
    place = "has the same data as before" if added.previous == name else f"follows {added.previous}"
    print_text(f"{name} {place}, and is now the release under test.")
    print_table(changes_table(added.tables))
    if added.references:
        print_moves(added.references, overrides)
    else:  # They may well differ from those of the release before, if that had a defect.
        print_text(f"\nOn {name}, no reference differs from its accepted value.")


@click.command("tables")
@click.option("--describe", is_flag=True, help="Print a draft of the datapackage.json.")
@click.option("--croissant", is_flag=True, help="Print a Croissant record of the files.")
@click.option(
    "--write", is_flag=True, help="Save the draft or the record beside the files, if there is none."
)
@click.option(
    "--choose",
    multiple=True,
    metavar="ID",
    help="With --write, add only this reading, which a refused question offered, to the datapackage.json.",
)
@options.as_json
@click.argument("words", nargs=-1, metavar="[SOURCE | overrides]")
def tables_command(
    describe: bool,
    croissant: bool,
    write: bool,
    choose: tuple[str, ...],
    as_json: bool,
    words: tuple[str, ...],
) -> None:
    """Show how each file of a release is read. With a folder or file, it needs no project."""
    from leadline.core.grouping import grouped

    is_source = len(words) == 1 and ("=" not in words[0] or Path(words[0]).exists())
    source, overrides = (words[0], ()) if is_source else (None, words)
    if choose:
        if croissant or not write:
            raise InputError("--choose goes with --describe --write.")
        for path in leadline.declare_readings(choose, *overrides, source=source):
            print_text(f"Declared it in {path}.")
        return
    found = leadline.read_tables(*overrides, source=source)
    is_draft = describe or croissant or write
    if as_json and not is_draft:
        print_json(found.to_json())
        return
    name, draft = (
        ("croissant.json", found.croissant) if croissant else ("datapackage.json", found.datapackage)
    )
    if write and found.is_snapshot:
        raise InputError(
            "A snapshot cannot be written to. Name the folder: `leadline tables FOLDER --write`."
        )
    if write:
        _save(found.source / name, json_text(draft()))
    elif is_draft:
        print_json(draft())
    else:
        for reading in found.tables:
            _print_reading(reading)
    for kind, notes in grouped(found.notes, lambda each: each.kind).items():
        lines = [f"\nNotes: {kind}", *(f"  {each.text}" for each in notes)]
        click.echo(harmless("\n".join(lines)), err=is_draft)


def _save(path: Path, text: str) -> None:
    if not path.parent.is_dir() or path.exists():
        raise InputError(
            f"{path.parent} is not a folder, or has a {path.name}. Without --write, it is printed."
        )
    path.write_text(text + "\n", encoding="utf-8")
    print_text(f"Wrote {path}. It states how the files are read now: correct whatever is wrong.")


def _print_reading(reading: "TableReading") -> None:
    from leadline.core.findings import Table
    from leadline.core.phrases import counted
    from leadline.data.tables.dialects import Field

    dialect = reading.dialect
    rows = []
    for name, kind in reading.types.items():
        field = dialect.fields.get(name, Field())
        missing = dialect.missing if field.missing is None else field.missing
        rows.append([name, kind, field.unit, ", ".join(missing), field.description])
    size = f"{counted(reading.rows, 'row')} and {counted(len(rows), 'column')}"
    caption = f"{reading.table}: {size}, from {reading.file}. Layout: {dialect.source}."
    print_table(Table(caption, ["column", "type", "unit", "missing", "description"], rows))
    if reading.left_out:
        more = len(reading.left_out) - 10
        print_text(
            f"Left out: {'; '.join(map(str, reading.left_out[:10]))}{f'; {more} more' if more > 0 else ''}."
        )


@click.group("review", cls=options.ListsByDefault)
def review_command() -> None:
    """List the marks that deserve a second look, or rule on them."""


@review_command.command("list")
@click.option("--all", "every", is_flag=True, help="List every distinct answer, not only the doubtful ones.")
@click.option("--ask", is_flag=True, help="Ask for a ruling on each, one by one.")
@options.held_out
@options.as_json
@options.overrides
def list_answers(every: bool, ask: bool, held_out: bool, as_json: bool, overrides: tuple[str, ...]) -> None:
    """List doubtful marks, near misses, constant factors, and what most or all trials got wrong."""
    from leadline.core.findings import Table
    from leadline.report.tables import brief

    answers = [
        each for each in leadline.review(*overrides, held_out=held_out) if every or each.doubt or each.ruling
    ]
    if as_json:
        print_json(list(map(asdict, answers)))
        return
    rows = [
        {
            "id": each.id,
            "case": each.case,
            "answer": brief(each.answer),
            "reference": str(each.reference)[:40],
            "mark": "doubtful" if each.doubtful else "right" if each.correct else "wrong",
            "trials": str(each.trials),
            "doubt": ": ".join(filter(None, [each.doubt, each.detail])),
            "ruling": each.ruling and f"{each.ruled_by}: {each.ruling}",
        }
        for each in answers
    ]
    print_table(Table.of("Marks to look at", rows) if rows else Table("No mark is in doubt.", [], []))
    if all_wrong := ", ".join(dict.fromkeys(each.case for each in answers if each.all_wrong)):
        print_text(f"\nEvery trial got {all_wrong} wrong. Check the wording and the reference.")
    for each in (each for each in answers if ask and each.ruled_by != "person"):
        print_text(f"\n{each.case}: {each.answer}\nReference: {each.reference}")
        choice = click.prompt("Is it", type=click.Choice(["right", "wrong", "skip"]), default="skip")
        if choice != "skip":
            leadline.rule([each.id], *overrides, correct=choice == "right", why=click.prompt("Why"))
    if rows and not ask:
        print_text(f"\nTo rule: leadline review rule ID... --as right|wrong --why TEXT {' '.join(overrides)}")


@review_command.command("rule")
@click.option("--as", "mark", type=click.Choice(["right", "wrong"]), required=True)
@click.option("--why", required=True, help="A few words for whoever reads the file later.")
@click.argument("words", nargs=-1, metavar="ID... [overrides]")
def rule(mark: str, why: str, words: tuple[str, ...]) -> None:
    """Record a ruling on these answers. It holds for every trial that gave them, and buys nothing."""
    ids, overrides = options.split_words(words)
    path = leadline.rule(ids, *overrides, correct=mark == "right", why=why)
    print_text(f"Ruled {', '.join(ids)} {mark}. Commit {path}.")


@review_command.command("suggest")
@options.as_json
@options.overrides
def suggest(as_json: bool, overrides: tuple[str, ...]) -> None:
    """Have a model rule on the doubtful marks: model=NAME max_usd=N.

    Its rulings count, are labelled as that model's, and yield to a person's.
    """
    from leadline.cli.progress import progress_display
    from leadline.report.tables import dollars

    done = leadline.suggest_rulings(*overrides, display=progress_display)
    if as_json:
        print_json(asdict(done) | {"path": done.path and str(done.path)})
    else:
        parts = [
            f"Doubtful answers that {done.model} ruled on: {done.right} right and {done.wrong} wrong.",
            f"Still doubtful, as its reply was unclear: {done.unclear}." if done.unclear else "",
            f"Not judged, through the cap or an error: {done.missing}. Run it again." if done.missing else "",
            f"Spent {dollars(done.spent_usd)}.",
            f"Commit {done.path}." if done.path else "",
        ]
        print_text("\n".join(filter(None, parts)))
    exit_unless(not done.missing)
