"""The `meta.xml` of a Darwin Core Archive, which states how the files beside it are laid out."""

from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

from leadline.core.errors import InputError
from leadline.data.tables.dialects import Dialect
from leadline.data.text import read_start

DESCRIPTOR = "meta.xml"


def read_descriptor(path: Path) -> dict[str, list[Dialect]]:
    """By each file's path from the archive's folder. Empty for a `meta.xml` of another kind."""
    if "rowType" not in read_start(path, 2**16):
        return {}
    try:
        return {
            str(PurePosixPath((location.text or "").strip())): [_dialect(table)]
            for table in ElementTree.parse(path).getroot()
            for location in table.findall("{*}files/{*}location")
        }
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{path} is a damaged Darwin Core descriptor ({error}). Copy it again.") from None


def _dialect(table: ElementTree.Element) -> Dialect:
    names, defaults = {}, []
    for each in (*table.findall("{*}id"), *table.findall("{*}coreid"), *table.findall("{*}field")):
        name = each.get("term", each.tag).replace("#", "/").replace("}", "/").rpartition("/")[2]
        position = int(index) if (index := each.get("index")) else None
        if position is not None:
            names[position] = name
        if value := each.get("default"):
            defaults.append((position, name, value))
    separator = table.get("fieldsTerminatedBy", ",").replace(r"\t", "\t")
    quote, skipped = table.get("fieldsEnclosedBy", '"'), int(table.get("ignoreHeaderLines") or 0)
    if len(separator) != 1 or len(quote) > 1:
        raise ValueError("a separator or a quote must be one character")
    # A single line above the data is its header, with the names that the publisher knows.
    listed = () if skipped == 1 else tuple(names.get(at, "") for at in range(max(names) + 1))
    return Dialect(
        source="Darwin Core",
        is_table=True,
        encoding=table.get("encoding"),
        separator=separator,
        quote=quote,
        header_lines=None if listed else (1,),
        names=listed,
        first_line=skipped + 1,
        defaults=tuple(defaults),
    )
