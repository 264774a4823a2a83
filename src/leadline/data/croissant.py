"""Croissant 1.1 records, as plain JSON: reading a team's own, and writing one of a release."""

import re
from base64 import b64decode
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from leadline.core.errors import InputError
from leadline.core.grouping import repeated
from leadline.data.tables.datapackages import table_name
from leadline.data.tables.dialects import DECLARED, Dialect, Field, ForeignKey, TableReading
from leadline.data.tables.workbooks import WORKBOOK
from leadline.data.text import read_json

RECORD = "croissant.json"
TERMS = (
    "citeAs",
    "column",
    "extract",
    "field",
    "fileObject",
    "fileSet",
    "includes",
    "key",
    "recordSet",
    "references",
    "source",
)
CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    **{term: f"cr:{term}" for term in TERMS},
}
DATA_TYPES = {
    "INT": "sc:Integer",
    "DOUBLE|FLOAT|DECIMAL": "sc:Float",
    "BOOL": "sc:Boolean",
    "TIMESTAMP": "sc:DateTime",
    "DATE": "sc:Date",
}
MEDIA_TYPES = {
    ".csv": "text/csv",
    ".tsv": "text/tab-separated-values",
    ".parquet": "application/x-parquet",
    ".json": "application/json",
    ".zip": "application/zip",
}
DIGEST = re.compile(r"[\da-fA-F]{32,64}")
BASE64_DIGEST = re.compile(r"[A-Za-z\d+/]{22}==|[A-Za-z\d+/]{43}=")
Node = dict[str, Any]


def is_record(content: object) -> bool:
    return isinstance(content, dict) and "croissant" in str(
        [content.get("conformsTo"), content.get("@context")]
    )


def read_record(path: Path) -> Node:
    record: Node = read_json(path)
    if not is_record(record):
        raise InputError(
            f"{path} is not a Croissant record: its `conformsTo` and `@context` do not name Croissant."
        )
    return record


def listed_files(record: Node, where: object) -> Iterator[tuple[str, str, str]]:
    """Each file's name in a release, its `contentUrl`, and its checksum as `sha256:HEX` or `md5:HEX`."""
    parts = [each for each in _nodes(record, "distribution") if not each.get("containedIn")]
    urls = [unquote(str(each["contentUrl"])) for each in parts if each.get("contentUrl")]
    for each in parts:
        # A set of files is pinned if the record also lists them one by one.
        if "includes" in each and any(fnmatchcase(url, str(each["includes"])) for url in urls):
            continue
        if str(each.get("encodingFormat")).startswith("git+"):
            raise InputError(
                f"{where}: '{each.get('@id')}' is a git repository, with no hash of its files, so it cannot "
                "pin a release. Download the files, and name their folder as the release."
            )
        if not ((checksum := _checksum(each)) and isinstance(url := each.get("contentUrl"), str)):
            cause = f"'{each.get('@id')}' lacks a contentUrl with a sha256 or md5"
            raise InputError(f"{where}: {cause}, so it cannot pin a release.")
        yield _file_name(url, where), url, checksum


def containers(record: Node, where: object) -> set[str]:
    """The files in which the record says that tables lie."""
    parts = _nodes(record, "distribution")
    tables = [each for each in parts if _is_table(each)]
    holders = {holder.get("@id") for each in tables for holder in _nodes(each, "containedIn")}
    urls = [each.get("contentUrl") for each in parts if each.get("@id") in holders]
    return {_file_name(str(url), where) for url in urls if url}


def _checksum(file: Node) -> str | None:
    """Some publishers write it in base64."""
    for algorithm in ("sha256", "md5"):
        if DIGEST.fullmatch(digest := str(file.get(algorithm))):
            return f"{algorithm}:{digest.lower()}"
        if BASE64_DIGEST.fullmatch(digest):
            return f"{algorithm}:{b64decode(digest).hex()}"
    return None


def _is_table(file: Node) -> bool:
    return bool(re.search("text/csv|tab-separated|parquet", str(file.get("encodingFormat"))))


def _is_text(field: Node) -> bool:
    """A `dataType` may be a list, and each type a prefixed name or a whole address."""
    return bool(re.search(r"(sc:|schema\.org/|')Text'", str([field.get("dataType")])))


def described_files(record: Node, where: object) -> dict[str, Dialect]:
    """What the record says of each file's columns and keys. Only text is taken as a declared type."""
    files = {
        each.get("@id"): _file_name(str(each["contentUrl"]), where)
        for each in _nodes(record, "distribution")
        if each.get("contentUrl")
    }
    columns: dict[str, tuple[str, str]] = {}
    for field in (field for each in _nodes(record, "recordSet") for field in _nodes(each, "field")):
        for source in _nodes(field, "source"):
            file, extracts = files.get(_id(source, "fileObject")), _nodes(source, "extract")
            if file and extracts and "column" in extracts[0]:
                columns[str(field.get("@id"))] = file, str(extracts[0]["column"])
    found = []
    for each in _nodes(record, "recordSet"):
        fields = {
            columns[name]: field
            for field in _nodes(each, "field")
            if (name := str(field.get("@id"))) in columns
        }
        if len(sources := {file for file, _ in fields}) == 1:
            by_column = {column: field for (_, column), field in fields.items()}
            found.append((sources.pop(), _dialect(each, by_column, columns)))
    # A record does not say which sheet of a workbook each of its record sets is.
    shared = [file for file in repeated(file for file, _ in found) if file.lower().endswith(WORKBOOK)]
    tables = {
        files[each.get("@id")]: Dialect(is_table=True)
        for each in _nodes(record, "distribution")
        if each.get("contentUrl") and _is_table(each)
    }
    return tables | {file: dialect for file, dialect in found if file not in shared}


def write_record(
    name: str, readings: Sequence[TableReading], hashes: Mapping[str, str], zips: Sequence[str] = ()
) -> Node:
    """`hashes` has each file's SHA-256, and `zips` names those that were unpacked.

    A table's file or folder that has no hash becomes a `FileSet`.
    """
    distribution: list[Node] = [
        {"@type": "cr:FileObject", **_about_file(file), "contentUrl": quote(file), "sha256": digest}
        for file, digest in hashes.items()
    ]
    for file in dict.fromkeys(each.file for each in readings if each.file not in hashes):
        file_set: Node = {"@type": "cr:FileSet", **_about_file(file), "includes": file or "**"}
        if any(each.startswith(f"{file}/") for each in hashes):
            file_set["includes"] = f"{file}/**"
        elif zips:
            file_set["containedIn"] = [{"@id": _file_id(each)} for each in zips]
        distribution.append(file_set)
    tables = {each.table: each for each in readings}
    return {
        "@context": CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.1",
        "name": name,
        "description": f"The data release {name}.",
        "distribution": distribution,
        "recordSet": [_record_set(each, tables, each.file in hashes) for each in readings],
    }


def _record_set(reading: TableReading, tables: Mapping[str, TableReading], is_hashed: bool) -> Node:
    def field_id(table: str, column: str) -> Node:
        return {"@id": f"{quote(table)}/{quote(column, safe='')}"}

    dialect, targets = reading.dialect, {}
    for key in (key for key in dialect.foreign_keys if key.table in tables):
        for own, other in zip(key.columns, key.table_columns or tables[key.table].dialect.key, strict=False):
            # The specification leaves out `field`, but its own validator needs it.
            targets[own] = {"field": field_id(key.table, other)} if other in tables[key.table].types else None
    fields = []
    for column, kind in reading.types.items():
        known = dialect.fields.get(column, Field())
        source = {
            "fileObject" if is_hashed else "fileSet": {"@id": _file_id(reading.file)},
            "extract": {"column": column},
        }
        data_type = next(
            (name for sql, name in DATA_TYPES.items() if re.match(rf"\w*({sql})(?!ERVAL)[^\[]*$", kind)),
            "sc:Text",
        )
        about = {"description": known.description, "unitText": known.unit, "references": targets.get(column)}
        named = {
            "@type": "cr:Field",
            **field_id(reading.table, column),
            "name": column,
            "dataType": data_type,
        }
        fields.append({**named, **{key: value for key, value in about.items() if value}, "source": source})
    keys = [field_id(reading.table, column) for column in dialect.key if column in reading.types]
    said = {"description": dialect.description, "key": keys[0] if len(keys) == 1 else keys}
    named = {"@type": "cr:RecordSet", "@id": quote(reading.table), "name": reading.table}
    return {**named, **{key: value for key, value in said.items() if value}, "field": fields}


def _dialect(record_set: Node, fields: Mapping[str, Node], columns: Mapping[str, tuple[str, str]]) -> Dialect:
    keys = []
    for column, field in fields.items():
        for target in _nodes(field, "references"):
            if other := columns.get(_id(target, "field") or str(target.get("@id"))):
                keys.append(
                    ForeignKey(columns=(column,), table=table_name(other[0]), table_columns=(other[1],))
                )
    return Dialect(
        source=DECLARED,
        is_table=True,
        description=str(record_set.get("description", "")),
        key=tuple(
            columns[name][1]
            for each in _nodes(record_set, "key")
            if (name := str(each.get("@id"))) in columns
        ),
        foreign_keys=tuple(keys),
        fields={
            column: Field(
                type="string" if _is_text(field) else None,
                unit=str(field.get("unitText", "")),
                description=str(field.get("description", "")),
            )
            for column, field in fields.items()
        },
    )


def _about_file(file: str) -> Node:
    media = MEDIA_TYPES.get(PurePosixPath(file).suffix.lower(), "application/octet-stream")
    return {"@id": _file_id(file), "name": file or "data", "encodingFormat": media}


def _file_id(file: str) -> str:
    return f"file-{quote(file, safe='')}"


def _file_name(url: str, where: object) -> str:
    path = PurePosixPath(unquote(urlsplit(url).path))
    if "://" in url:
        return path.name
    if path.is_absolute() or ".." in path.parts:
        raise InputError(f"{where}: the contentUrl {url} leaves the record's folder.")
    return str(path)


def _nodes(parent: Node, key: str) -> list[Node]:
    """JSON-LD writes one value with no list around it."""
    value = parent.get(key)
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)]


def _id(parent: Node, key: str) -> str | None:
    return next((str(each.get("@id")) for each in _nodes(parent, key)), None)
