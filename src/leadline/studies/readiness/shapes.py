"""How much of a query's result is a reference: its first cell, its first column or its first row."""

from typing import Any, NamedTuple

from leadline.studies.readiness.lists import as_literal, as_text
from leadline.studies.readiness.questions import Question

ROW_AS_JSON = """
    if(typeof(COLUMNS(*)) LIKE '%]', to_json(COLUMNS(*)), to_json(COLUMNS(*)::VARCHAR)) AS "\\0"
"""
"""Spells each column as a lone value is spelled, and keeps a list as an array."""


class Shape(NamedTuple):
    whole: bool = False
    """It is a list."""
    ordered: bool = False
    parts: tuple[tuple[str, "Shape"], ...] = ()


def shape_of(question: Question) -> Shape:
    parts = tuple((name, shape_of(question.part(name))) for name in question.parts)
    return Shape(question.kind == "list", question.ordered, parts)


def as_object(text: str) -> dict[str, Any] | None:
    """The values of a JSON object or a Python dict, by name."""
    values: dict[str, Any] | None = as_literal(text, dict)
    return values


def part_texts(text: str) -> dict[str, str | None]:
    """Each part's value as a lone value is spelled, by its name in lower case."""
    return {
        name.lower(): None if value is None else as_text(value)
        for name, value in (as_object(text) or {}).items()
    }
