"""A `datapackage.json` beside the files: reading what it declares, and drafting one."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict
from pydantic import Field as Key
from pydantic.alias_generators import to_camel

from leadline.core.errors import InputError, validated
from leadline.data import limits
from leadline.data.tables.dialects import (
    DECLARED,
    GUESSED,
    Dialect,
    Field,
    FieldType,
    ForeignKey,
    TableReading,
)
from leadline.data.tables.spellings import LAST_YEAR
from leadline.data.text import read_json

PACKAGE = "datapackage.json"
TYPES: dict[str, FieldType | None] = {name: name for name in get_args(FieldType)}
TYPES |= {"year": "integer", "any": None}

Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]
Codes = tuple[Annotated[str, BeforeValidator(lambda code: _code(code))], ...]
Line = Annotated[int, Key(ge=1)]


class _Part(BaseModel):
    """Keys that do not bear on reading are passed over."""

    model_config = ConfigDict(alias_generator=to_camel)


class _Field(_Part):
    name: str
    type: str = "any"
    format: str = "default"
    title: str = ""
    description: str = ""
    unit: str = ""
    units: str = ""
    missing_values: Codes | None = None
    decimal_char: str = Key(default=".", min_length=1, max_length=1)
    group_char: str = Key(default="", max_length=1)
    last_year: int | None = Key(default=None, ge=100, le=9999)
    bare_number: bool = True
    true_values: Codes = ("true", "1")
    false_values: Codes = ("false", "0")

    def as_field(self) -> Field:
        return Field(
            type=TYPES.get(self.type, "string"),
            unit=self.unit or self.units,
            description=self.description or self.title,
            missing=self.missing_values,
            decimal=self.decimal_char,
            group=self.group_char,
            format=self.format.removeprefix("fmt:") if "%" in self.format else "",
            last_year=self.last_year or (LAST_YEAR if "%y" in self.format else None),
            is_bare=self.bare_number,
            true_values=self.true_values,
            false_values=self.false_values,
        )


class _Reference(_Part):
    resource: str = ""
    fields: Names


class _ForeignKey(_Part):
    fields: Names
    reference: _Reference


class _Schema(_Part):
    fields: tuple[_Field, ...] = ()
    fields_match: str | list[str] = "exact"
    missing_values: Codes = ()
    primary_key: Names = ()
    foreign_keys: tuple[_ForeignKey, ...] = ()


class _Dialect(_Part):
    delimiter: str | None = Key(default=None, min_length=1, max_length=1)
    quote_char: str = Key(default='"', max_length=1)
    escape_char: str | None = Key(default=None, min_length=1, max_length=1)
    header: bool = True
    header_rows: tuple[Annotated[Line, Key(le=limits.TITLE_LINES)], ...] | None = None
    header_join: str = " "
    comment_rows: tuple[Line, ...] = ()
    comment_char: str = ""
    null_sequence: str | None = None
    sheet_name: str | None = None
    sheet_number: Line | None = None


class _Resource(_Part):
    name: str = ""
    path: Names = ()
    data: Any = None
    format: str | None = None
    encoding: str | None = None
    hash: str | None = None
    description: str = ""
    dialect: _Dialect = _Dialect()
    table_schema: _Schema = Key(default=_Schema(), alias="schema")

    @property
    def files(self) -> tuple[str, ...]:
        """Inline rows stand under the name of a file that does not exist."""
        is_inline = isinstance(self.data, list) and not self.path
        return (f"{self.table}.inline",) if is_inline else tuple(str(PurePosixPath(p)) for p in self.path)

    @property
    def table(self) -> str:
        return table_name(self.path[0]) if len(self.path) == 1 else self.name or "data"

    def as_dialect(self, files: Mapping[str, str]) -> Dialect:
        """`files` has the table of each resource, by name."""
        given, schema = self.dialect, self.table_schema
        return Dialect(
            source=DECLARED,
            is_table=bool(schema.fields) or (self.format or "").lower() in ("csv", "tsv"),
            name="" if len(self.path) == 1 else self.table,
            parts=self.files if len(self.path) > 1 else (),
            inline=self.data if isinstance(self.data, list) and not self.path else None,
            checksum=(self.hash or "").lower(),
            encoding=self.encoding or None,
            sheet=given.sheet_name,
            sheet_number=given.sheet_number,
            separator=given.delimiter,
            quote=given.quote_char,
            escape=given.escape_char,
            header_lines=given.header_rows if given.header else (),
            header_join=given.header_join,
            names=() if given.header else tuple(each.name for each in schema.fields),
            skipped_lines=frozenset(given.comment_rows),
            comment=given.comment_char,
            missing=tuple(filter(None, [*schema.missing_values, given.null_sequence])),
            states_missing="missing_values" in schema.model_fields_set,
            fields={each.name: each.as_field() for each in schema.fields},
            fields_in_order=schema.fields_match in ("exact", ["exact"]),
            description=self.description,
            key=schema.primary_key,
            foreign_keys=tuple(
                ForeignKey(
                    columns=each.fields,
                    table=files.get(each.reference.resource or self.name, each.reference.resource),
                    table_columns=each.reference.fields,
                )
                for each in schema.foreign_keys
            ),
        )


class _Package(_Part):
    resources: tuple[_Resource, ...]


def read_package(path: Path) -> dict[str, list[Dialect]]:
    """By each file's path from the package's folder. A workbook has a dialect for each sheet."""
    if not path.stat().st_size:
        return {}  # A shell makes the file before `leadline tables --describe` has printed it.
    package = validated(_Package, package_content(path), str(path))
    files = {each.name: each.table for each in package.resources if each.files}
    dialects: dict[str, list[Dialect]] = {}
    for each in package.resources:
        for file in each.files:
            dialects.setdefault(file, []).append(each.as_dialect(files))
    return dialects


def package_content(path: Path) -> Any:
    """A package as JSON, with the schemas and dialects that it names by path written out."""
    content = read_json(path)
    resources = content.get("resources") if isinstance(content, dict) else None
    for resource in (each for each in resources or () if isinstance(each, dict)):
        for key in ("schema", "dialect"):
            if isinstance(other := resource.get(key), str):
                if "://" in other or other.startswith("/") or ".." in PurePosixPath(other).parts:
                    raise InputError(f"{path}: the {key} '{other}' lies elsewhere. Copy it into the file.")
                resource[key] = read_json(path.parent / other)
    return content


def resource_files(resource: dict[str, Any], where: object) -> tuple[str, ...]:
    """The files that one resource of `package_content` describes, from the package's folder."""
    return validated(_Resource, resource, where).files


def listed_parts(name: str, dialect: Dialect) -> list[str]:
    """Every file of the table that `name` is a part of, by its name in the release."""
    own = max((part for part in dialect.parts if f"/{name}".endswith(f"/{part}")), key=len)
    return [name.removesuffix(own) + part for part in dialect.parts]


def declared_beside(file: Path) -> Dialect | None:
    package = file.with_name(PACKAGE)
    found = read_package(package).get(file.name, ()) if package.is_file() else ()
    return found[0].model_copy(update={"parts": ()}) if found else None


def table_name(file: str) -> str:
    """`2024/casts.csv.gz` is `2024_casts`."""
    path = PurePosixPath(re.sub(r"(?i)\.gz$", "", file))
    return "_".join([*path.parent.parts, path.stem])


def draft(readings: Iterable[TableReading]) -> dict[str, Any]:
    """A package that states how these tables were read."""
    profile = "https://datapackage.org/profiles/2.0/datapackage.json"
    return {"$schema": profile, "resources": list(map(_drafted, readings))}


def _drafted(reading: TableReading) -> dict[str, Any]:
    dialect = reading.dialect
    fields = [_drafted_field(name, dialect.fields.get(name, Field())) for name in reading.types]
    keys = [
        {"fields": each.columns, "reference": {"resource": _slug(each.table), "fields": each.table_columns}}
        for each in dialect.foreign_keys
    ]
    schema = {"fields": fields, "missingValues": ["", *dialect.missing], "primaryKey": dialect.key}
    lines: dict[str, Any] = {"sheetName": dialect.sheet}
    # A format's own header says it better, and stays right as the file grows.
    if dialect.source in (GUESSED, DECLARED) and dialect.header_lines is not None:
        top = max(dialect.header_lines, default=0)
        left_out = {line for each in reading.left_out for line in range(each.first, each.last + 1)}
        lines |= {
            "delimiter": dialect.separator,
            "headerRows": dialect.header_lines,
            "commentRows": sorted(line for line in left_out | dialect.skipped_lines if line > top),
            "commentChar": dialect.comment,
            "escapeChar": dialect.escape,
        }
    given = _filled(lines) | ({"header": False} if dialect.header_lines == () else {})
    if dialect.source == DECLARED:
        given |= {"quoteChar": dialect.quote, "headerJoin": dialect.header_join}
    about = {
        "name": _slug(reading.table),
        **({"data": dialect.inline} if dialect.inline else {"path": dialect.parts or reading.file}),
        "encoding": dialect.encoding,
        "description": dialect.description,
    }
    return _filled({**about, "dialect": given, "schema": _filled(schema | {"foreignKeys": keys})})


def _drafted_field(name: str, field: Field) -> dict[str, Any]:
    is_timed = field.type in ("date", "datetime", "time")
    known = {
        "name": name,
        "type": field.type or "any",
        "format": field.format or ("any" if is_timed else ""),
        "decimalChar": field.decimal.strip("."),
        "groupChar": field.group,
        "lastYear": field.last_year,
        "missingValues": field.missing and ["", *filter(None, field.missing)],
    }
    if field.type == "boolean" and field.true_values != Field().true_values:
        known |= {"trueValues": field.true_values, "falseValues": field.false_values}
    dressed = {} if field.is_bare else {"bareNumber": False}
    return _filled(known) | dressed | {"unit": field.unit, "description": field.description}


def _filled(keys: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value}


def _slug(name: str) -> str:
    return re.sub(r"[^a-z0-9._-]+", "_", name.lower())


def _code(code: object) -> object:
    """The standard wants text, with or without a label, and people write numbers."""
    code = code.get("value") if isinstance(code, dict) else code
    return str(code) if isinstance(code, int | float) else code
