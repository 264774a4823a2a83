"""Formats of archives and instruments that show how their tables are laid out."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import dropwhile, takewhile, zip_longest
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

from leadline.core.errors import InputError
from leadline.data.tables.dialects import SPACES, Dialect, Field
from leadline.data.tables.rows import Row, is_units
from leadline.data.tables.spellings import MISSING, UNIT, VALUE
from leadline.data.text import read_start

Lines = Sequence[str]
"""A file's first lines, without their endings."""

LOGGER_FORMAT = "TOA5"
ESS_DIVE = "ESS-DIVE's reporting format"
RDB_WIDTH = re.compile(r"\d*[sndSND]")
AMES_START = re.compile(r"\s*(\d+)(,\s*|\s+)1001\s*(,\s*V\w*)?[,\s]*")
NDBC_NINES = {
    2: "m/s sec degc psu ppm nmi mi ft WSPD SPD GST GSP WVHT DPD APD VIS TIDE",
    3: "degt deg % cm/s ms/cm ug/l ftu - WDIR WD DIR GDR MWD ATMP WTMP DEWP",
}
"""The fewest nines that no reading reaches, by unit, or by name in old files. Otherwise it is four."""
NDBC_CLOCK = ("YY", "YYYY", "MM", "DD", "hh", "mm")


def recognized(lines: Lines, where: object) -> Dialect | None:
    """The layout that the file's format states. Each reader's docstring starts with its format's name."""
    for read in FORMATS if lines else ():
        try:
            if dialect := read(lines):
                return dialect
        except (ValueError, LookupError, StopIteration, csv.Error):
            raise InputError(
                f"{where} starts like {(read.__doc__ or '').partition(':')[0]}, but its header is cut short "
                "or damaged. Copy it again, or give its `headerRows` in a datapackage.json."
            ) from None
    return None


def _rdb(lines: Lines) -> Dialect | None:
    """USGS RDB: comments, names, and a row of widths and types such as `15s`."""
    at = _count(lines, "#")
    names, widths = (line.split("\t") for line in [*lines[at : at + 2], "", ""][:2])
    has_widths = all(map(RDB_WIDTH.fullmatch, widths)) and any(each[0].isdigit() for each in widths)
    if not has_widths or len(names) != len(widths) or len(names) < 2:
        return None
    # Without comments, a row such as `5s, 10s` may be data, unless it has the types of a whole table.
    if not at and len({each[-1] for each in widths}) < 2:
        return None
    pairs = zip(names, widths, strict=True)
    fields = {
        name: Field(type="string") for name, width in pairs if width[-1] in "sS" and name.endswith("_no")
    }
    return _table("USGS RDB", names, at + 3, "\t", comment="#", fields=fields, quote="")


def _pangaea(lines: Lines) -> Dialect | None:
    """PANGAEA: a description between `/*` and `*/`, then names with their units in brackets."""
    if not lines[0].startswith("/* DATA DESCRIPTION"):
        return None
    at = [line.strip() for line in lines].index("*/") + 1
    names = lines[at].split("\t")
    units = [found[1] if (found := re.search(r"\[(.+?)\]", name)) else "" for name in names]
    return _table("PANGAEA", names, at + 2, "\t", units, quote="")


def _ames(lines: Lines) -> Dialect | None:
    """ICARTT or NASA Ames: the first line counts those of the header, which lists scales, codes and names."""
    if not (start := AMES_START.fullmatch(lines[0])) or int(start[1]) < 13:
        return None
    is_icartt, header = "," in start[2], lines[: int(start[1])]
    count, rest, numbers = int(_words(header[9])[0]), iter(header[10:]), list[str]()
    while len(numbers) < 2 * count:
        numbers += _words(next(rest))
    described = [header[8].rstrip(", "), *(next(rest).rstrip(", ") for _ in range(count))]
    parts = [[part.strip() for part in line.split(",", 2)] + ["", ""] for line in described]
    if not is_icartt:
        parts = [
            [line.strip(), "".join(re.findall(r"\((.*?)\)", line)[-1:]), line.strip()] for line in described
        ]
    # ICARTT's last comment names the columns. In NASA Ames that is a custom, and units may follow.
    comments = list(map(_words, rest))
    if comments and not is_icartt and _are_units(comments[-1], [each[1] for each in parts]):
        comments.pop()
    names = comments[-1] if comments and len(comments[-1]) == count + 1 else [each[0] for each in parts]
    limits = re.findall(r"[UL]LOD_FLAG:\s*(-[\d.]+)", "\n".join(header))
    scales, codes = ["1", *numbers[:count]], [(), *((code, *limits) for code in numbers[count : 2 * count])]
    fields = {
        name: Field(type="number", unit=part[1], description=part[2], scale=float(scale), missing=missing)
        for name, part, scale, missing in zip(names, parts, scales, codes, strict=True)
    }
    source, separator = ("ICARTT", ",") if is_icartt else ("NASA Ames", SPACES)
    return _table(source, names, int(start[1]) + 1, separator, fields=fields)


def _are_units(words: Sequence[str], declared: Sequence[str]) -> bool:
    repeated = sum(word.strip("[]()") == unit for word, unit in zip(words, declared, strict=False))
    return 2 * repeated > len(declared) or (repeated > 0 and all(map(UNIT.fullmatch, words)))


def _seabass(lines: Lines) -> Dialect | None:
    """SeaBASS: `/key=value` lines up to `/end_header`."""
    if not lines[0].lower().startswith("/begin_header"):
        return None
    at = next(at for at, line in enumerate(lines) if line.lower().startswith("/end_header"))
    pairs = (line[1:].partition("=") for line in lines[:at] if line.startswith("/"))
    keys = {key.strip().lower(): value.strip() for key, _, value in pairs}
    names, units = _cells(keys["fields"]), _cells(keys.get("units", ""))
    codes = [keys.get(name) for name in ("missing", "below_detection_limit", "above_detection_limit")]
    separator = {"comma": ",", "tab": "\t", "space": SPACES}[keys.get("delimiter", "space").lower()]
    fields = {name: Field(type="date", format="%Y%m%d") for name in names if name.lower() == "date"}
    fields |= {
        name: Field(type="integer") for name in names if name.lower() in ("month", "day", "hour", "minute")
    }
    missing = tuple(filter(None, codes))
    return _table("SeaBASS", names, at + 2, separator, units, comment="!", missing=missing, fields=fields)


def _woce(lines: Lines) -> Dialect | None:
    """WOCE exchange: a stamp, comments, a cast's settings, names, units, and rows up to `END_DATA`."""
    if not re.fullmatch(r"(CTD|BOTTLE),\s*\d{8}[^,]*,*", lines[0]) and not (
        re.match("(CTD|BOTTLE),", lines[0]) and any(line.startswith("END_DATA") for line in lines)
    ):
        return None
    at = next(at for at, line in enumerate(lines) if at and not re.match(r'"?#|\w+\s*=|\s*$', line))
    names, units = _cells(lines[at]), _cells(lines[at + 1])
    return _table("WOCE exchange", names, at + 3, ",", units, end="END_DATA", missing=("-999",))


def _erddap(lines: Lines) -> Dialect | None:
    """ERDDAP: names, then units, with `UTC` under `time` or `degrees_north` under `latitude`."""
    separator = "\t" if "\t" in lines[0] else ","
    if len(lines) < 2 or not re.search("UTC|degrees_north", lines[1]):
        return None
    names, units = (_cells(line, separator) for line in lines[:2])
    if not {("time", "UTC"), ("latitude", "degrees_north")} & set(zip(names, units, strict=False)):
        return None
    return _table("ERDDAP", names, 3, separator, units)


def _toa5(lines: Lines) -> Dialect | None:
    """Campbell TOA5: the logger, names, units, and how each value was taken."""
    if not (found := re.match(rf'"?{LOGGER_FORMAT}"?([,\t;])', lines[0])):
        return None
    names, units, _ = (_cells(line, found[1]) for line in lines[1:4])
    return _table("Campbell TOA5", names, 5, found[1], units, missing=("-7999", "7999"))


def _ess_dive_samples(lines: Lines) -> Dialect | None:
    """ESS-DIVE's water, soil and sediment chemistry: labelled rows, from `#Start_Data` to `#End_Data`."""
    if not re.match(r'"?#Columns"?,', lines[0]):
        return None
    at = next(at for at, line in enumerate(lines) if line.lstrip('"').startswith("#Start_Data"))
    rows = {cells[0]: cells[1:] for cells in map(_cells, lines[:at]) if cells}
    names = rows.get("Column_Name") or rows["Field_Name"]
    units = rows.get("Unit", ())
    return _table(ESS_DIVE, names, at + 1, ",", units, end="#End_Data", has_labels=True, missing=("-9999",))


def _ess_dive_sensors(lines: Lines) -> Dialect | None:
    """ESS-DIVE's hydrologic monitoring: a comment with each column's unit, then names."""
    if not re.match(r'"?# ?HeaderRows_\d', lines[0]):
        return None
    at = _count(lines, ("#", '"#'))
    described = ([part.strip() for part in line.strip('#", ').split(";")] + [""] for line in lines[2:at])
    units, names = {parts[0]: parts[1] for parts in described}, _cells(lines[at])
    given = [units.get(name, "") for name in names]
    return _table(ESS_DIVE, names, at + 2, ",", given, missing=("-9999",))


def _ndbc(lines: Lines) -> Dialect | None:
    """NOAA's buoy text: `#YY MM DD`, and mostly `#yr mo dy` below it. A missing value is `MM` or nines."""
    if not re.match(r"#?YY(YY)? +MM +DD ", lines[0]):
        return None
    names, has_units = lines[0].lstrip("#").split(), _count(lines[1:2], "#")
    units, fields = lines[1].lstrip("#").split() if has_units else (), {}
    for name, unit in zip_longest(names, units, fillvalue=""):
        if counts := [
            count for count, known in NDBC_NINES.items() if {name, unit.lower()} & {*known.split()}
        ]:
            fields[name] = Field(missing=("MM", *("9" * count for count in range(min(counts), 5))))
    fields |= dict.fromkeys(NDBC_CLOCK, Field(type="integer"))
    return _table(
        "NOAA's buoy text", names, 2 + has_units, SPACES, units, missing=("MM", "9999"), fields=fields
    )


def _r_table(lines: Lines) -> Dialect | None:
    """R's write.table: each row starts with its own name, for which the header has no cell."""
    is_quoted = lines[0].startswith('"')
    for separator in ("\t", ";", ",", SPACES) if is_quoted else ("\t", SPACES):
        if not (body := [line for line in lines[1:50] if line]) or separator not in body[0]:
            continue
        if is_quoted and not re.fullmatch(rf'"[^"]*"({separator}"[^"]*")*', lines[0]):
            continue
        try:
            names, *rows = csv.reader([lines[0], *body], delimiter=separator, escapechar="\\")
        except csv.Error:
            continue
        labels = [row[0] for row in rows]
        if is_quoted:
            are_quoted = all(re.match(rf'"[^"]*"{separator}', line) for line in body)
            has_labels = are_quoted and len(set(labels)) == len(labels)
        else:
            has_labels = len(names) > 1 and labels == [str(number + 1) for number in range(len(labels))]
        if has_labels and all(len(row) == len(names) + 1 for row in rows) and any(row[-1] for row in rows):
            escape = "\\" if any('\\"' in line for line in lines) else None
            return _table("R's write.table", ["row_names", *names], 2, separator, escape=escape)
    return None


FORMATS: tuple[Callable[[Lines], Dialect | None], ...] = (
    _pangaea,
    _ames,
    _seabass,
    _woce,
    _toa5,
    _ess_dive_samples,
    _ess_dive_sensors,
    _ndbc,
    _erddap,
    _rdb,
    _r_table,
)


def _table(
    source: str,
    names: Sequence[str],
    first_line: int,
    separator: str,
    units: Iterable[str] = (),
    fields: dict[str, Field] | None = None,
    **more: object,
) -> Dialect:
    names = list(dropwhile(lambda name: not name, reversed([name.strip() for name in names])))[::-1]
    known = {name: field for name, field in (fields or {}).items() if name in names}
    for name, unit in zip(names, units, strict=False):
        if unit and unit.lower() not in MISSING:
            known[name] = known.get(name, Field()).model_copy(update={"unit": unit})
    stated = {"source": source, "names": names, "first_line": first_line, "separator": separator}
    return Dialect.model_validate({**stated, "fields": known, **more})


def _count(lines: Lines, start: str | tuple[str, ...]) -> int:
    """How many of the first lines start so."""
    return len(list(takewhile(lambda line: line.startswith(start), lines)))


def _cells(line: str, separator: str = ",") -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _words(line: str) -> list[str]:
    return re.findall(r"[^,\s]+", line)


MOST_LINES_OF_UNITS = 3
CLOCK_PARTS = frozenset({"month", "mon", "mo", "mm", "day", "dy", "dd", "hour", "hr", "hh", "minute", "doy"})


def spaced_table(lines: Sequence[str], least_width: int) -> Dialect | None:
    """If the last lines are evenly many words, mostly numbers, under a line that names each."""
    rows = [Row(number, line.split()) for number, line in enumerate(lines, start=1) if line.strip()]
    data = [row for row in rows if _is_data(row)]
    if not data:
        return None
    [(width, count)] = Counter(len(row.cells) for row in data).most_common(1)
    first = next(at for at, row in enumerate(rows) if _is_data(row) and len(row.cells) == width)
    if width < least_width or count < 0.7 * sum(not row.is_comment for row in rows[first:]):
        return None
    above = [Row(row.line, " ".join(row.cells).lstrip("#%").split()) for row in rows[:first]]
    fitting = [row for row in above[-1 - MOST_LINES_OF_UNITS :] if len(row.cells) == width]
    names = next((row for row in reversed(fitting) if not is_units(row, data)), next(iter(fitting), None))
    if names is None or names.has_values:
        return None
    units = next(
        (row.cells for row in fitting if row.line > names.line and "".join(row.cells).strip("-=")), []
    )
    fields = {name: Field(unit=unit.strip("[]()")) for name, unit in zip(names.cells, units, strict=False)}
    for at, name in enumerate(names.cells):
        if name.lower() in CLOCK_PARTS and all(row.cell(at).isdigit() for row in data):
            fields[name] = fields.get(name, Field()).model_copy(update={"type": "integer"})
    return Dialect(
        source="text separated by spaces",
        separator=SPACES,
        names=tuple(names.cells),
        first_line=rows[first].line,
        comment="#",
        fields=fields,
    )


def lacks_names(lines: Sequence[str]) -> bool:
    """Whether they would be such a table, given a line of names."""
    rows = [row for line in lines if (row := Row(0, line.split())).cells and not row.is_comment]
    widths = Counter(len(row.cells) for row in rows if _is_data(row))
    return 2 * max(widths.values(), default=0) > len(rows)


def _is_data(row: Row) -> bool:
    return not row.is_comment and 2 * sum(bool(VALUE.fullmatch(cell)) for cell in row.cells) >= len(row.cells)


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
