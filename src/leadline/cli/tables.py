"""`leadline tables`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

import leadline
from leadline.cli import options
from leadline.cli.printing import harmless, json_text, print_json, print_table, print_text
from leadline.core.errors import InputError

if TYPE_CHECKING:
    from leadline.data.tables.dialects import TableReading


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
def command(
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
