"""Which of a bundle's mistakes and faults can account for a harmonizer's failure."""

import re
from collections.abc import Collection, Iterator, Set
from typing import NamedTuple

from leadline.core.results import Score
from leadline.studies.harmonization.bundles import Reading
from leadline.studies.harmonization.curation import PAYLOAD
from leadline.studies.harmonization.schema import Schema
from leadline.studies.harmonization.scoring.curator import file_kind
from leadline.studies.harmonization.scoring.success import PLACES, ROWS

FIELD_OF_FAULT = re.compile(r"(\w+)[.:]")


class BundleAnswer(NamedTuple):
    """A part of a bundle that a harmonizer builds on."""

    score: str
    field: str
    said: object
    """None if it could not be read."""
    bears_on: Collection[str]


class Blame(NamedTuple):
    mistakes: tuple[str, ...] = ()
    """The scores of the wrong answers."""
    faults: tuple[str, ...] = ()
    """The departures from the bundle's form."""


def blame(bundle: Reading, scores: dict[str, Score], failed: Set[str], schema: Schema) -> Blame:
    """`failed` holds what is wrong with the tables, apart from the harmonizer's own slips."""
    if bundle.decision is None:
        return Blame(faults=bundle.faults)
    bearing = [each for each in _answers(bundle, schema) if failed & {*each.bears_on}]
    wrong = [each for each in bearing if each.score in scores and scores[each.score].value not in (None, 1)]
    mistakes = [each.score for each in wrong if each.said is not None]
    # A flag for review stops nothing.
    if bundle.decision == "EXCLUDE" and "decision" in scores and scores["decision"].value == 0:
        mistakes.append("decision")
    fields = {each.field for each in bearing}
    faults = [
        fault
        for fault in bundle.faults
        if failed
        and not fault.endswith("unknown key")
        and (not (named := FIELD_OF_FAULT.match(fault)) or named[1] in fields)
    ]
    unread = [f"{each.field}: nothing readable" for each in wrong if each.said is None]
    return Blame(tuple(mistakes), tuple(faults or unread))


def _answers(bundle: Reading, schema: Schema) -> Iterator[BundleAnswer]:
    def files(field: str, *bears_on: str) -> BundleAnswer:
        return BundleAnswer(f"{file_kind(field)}_file_f1", field, bundle.files.get(field), bears_on)

    yield files(PAYLOAD, ROWS, *schema.columns)
    if schema.curation:
        yield from (files(field, ROWS, PLACES, *schema.columns) for field in schema.file_fields[1:])
        for name, field in schema.curation.fields.items():
            yield BundleAnswer(name, name, bundle.answers.get(name), field.bears_on)
        return
    yield files("location_metadata_files", PLACES)
    series = (ROWS, "is_timeseries", "interval_min")
    yield BundleAnswer("time_series", "time_series_inference", bundle.is_timeseries, series)
    yield BundleAnswer("location_source", "location_resolution", bundle.location_source, [PLACES])
    yield BundleAnswer("qc_flag", "location_resolution", bundle.qc_flag, [PLACES])
    yield BundleAnswer("manipulation", "experimental_context", bundle.manipulated, [ROWS])
