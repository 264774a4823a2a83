"""A curator's bundle against the gold labels, and which of its mistakes can account for a failure."""

import re
from collections.abc import Collection, Iterator, Set
from typing import NamedTuple

from leadline.core.results import Score
from leadline.studies.harmonization.bundles import Reading
from leadline.studies.harmonization.curation import PAYLOAD
from leadline.studies.harmonization.mappings.entries import FILE_FIELDS
from leadline.studies.harmonization.schema import Schema
from leadline.studies.harmonization.scoring.harmonizer import PLACES, ROWS

FILE_KINDS = dict(zip(FILE_FIELDS, ("payload", "location", "sensor"), strict=True))
NO_LABEL = Score.not_applicable("the gold has no label")
SAME_CLUSTER_CREDIT = 0.5


def curator_scores(
    bundle: Reading,
    labels: Reading,
    clusters: dict[int, str],
    *,
    included: bool,
    confidence_mark: float,
    declared: bool = False,
) -> dict[str, Score]:
    """`clusters` holds the cluster of each exemplar that the curator could see, by index.

    `declared` says that the schema's `curation` gives the bundle's fields.
    """
    scores = {
        "decision": _same(bundle.decision, labels.decision),
        **({} if declared else {"manipulation": _same(bundle.manipulated, labels.manipulated)}),
        "deferral": _deferral(bundle, labels, confidence_mark),
    }
    if not included:
        return scores  # A curator that rightly excludes a package need not describe it.
    scores |= _file_scores(bundle, labels, declared)
    if declared:
        scores |= {name: _same(bundle.answers.get(name), label) for name, label in labels.answers.items()}
    else:
        scores |= {
            "time_series": _same(bundle.is_timeseries, labels.is_timeseries),
            **_interval(bundle.interval_min, labels.interval_min),
            "location_source": _same(bundle.location_source, labels.location_source),
            "qc_flag": _same(bundle.qc_flag, labels.qc_flag),
        }
    return scores | {"exemplar_match": _exemplar(bundle.exemplar, labels.exemplar, clusters)}


def file_kind(field: str) -> str:
    """What the scores of a bundle's list of files start with."""
    return FILE_KINDS.get(field) or field.removesuffix("_files")


def _same(given: object, label: object) -> Score:
    if label is None:
        return NO_LABEL
    if given == label:
        return Score.of(1)
    return Score.of(0, f"{'nothing readable' if given is None else given}, where the gold has {label}")


def _file_scores(bundle: Reading, labels: Reading, declared: bool) -> dict[str, Score]:
    """For each kind of file, and over all pairs of kind and file."""

    def pairs(reading: Reading) -> set[tuple[str, str]]:
        return {(file_kind(field), name) for field, names in reading.files.items() for name in names or ()}

    given, wanted = pairs(bundle), pairs(labels)
    scores = _overlap("file", given, wanted)
    for kind in map(file_kind, labels.files if declared else FILE_FIELDS):
        own = [{pair for pair in side if pair[0] == kind} for side in (given, wanted)]
        scores |= _overlap(f"{kind}_file", *own)
    # An included dataset has a payload, so a gold that lists no file at all has left them out.
    return scores if wanted else dict.fromkeys(scores, NO_LABEL)


def _overlap(prefix: str, given: Set[object], wanted: Set[object]) -> dict[str, Score]:
    def share(count: int, total: int) -> Score:
        return Score.of(count / total) if total else Score.not_applicable("there are no such files")

    both = len(given & wanted)
    return {
        f"{prefix}_precision": share(both, len(given)),
        f"{prefix}_recall": share(both, len(wanted)),
        f"{prefix}_f1": share(2 * both, len(given) + len(wanted)),
    }


def _interval(given: float | None, label: float | None) -> dict[str, Score]:
    if label is None:
        return {"interval": NO_LABEL, "interval_error_min": NO_LABEL}
    if given is None:
        reason = "no number is given"
        return {"interval": Score.of(0, reason), "interval_error_min": Score.not_applicable(reason)}
    error = abs(given - label)
    reason = f"{given:g} minutes, where the gold has {label:g}" if error else ""
    return {"interval": Score.of(max(0, 1 - error / label), reason), "interval_error_min": Score.of(error)}


def _exemplar(given: int | None, label: int | None, clusters: dict[int, str]) -> Score:
    if label is None or label not in clusters:
        return Score.not_applicable("the gold names no exemplar that this fold shows")
    if given is not None and given != label and clusters.get(given) == clusters[label]:
        return Score.of(SAME_CLUSTER_CREDIT, f"{given}, from the same cluster as {label}")
    return _same(given, label)


def _deferral(bundle: Reading, labels: Reading, mark: float) -> Score:
    """Whether the curator is unsure exactly where the gold's author was."""
    if labels.confidence is None and not labels.unsure(mark):
        return NO_LABEL
    said = {True: "unsure", False: "sure"}
    return _same(said[bundle.unsure(mark)] if bundle.decision else None, said[labels.unsure(mark)])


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
