"""The curator's bundle: its strict form, and a reading of whatever a curator really wrote."""

import json
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal, get_args

from pydantic import ConfigDict, Field, ValidationError, create_model

from leadline.core.errors import validation_problems
from leadline.core.records import Frozen
from leadline.studies.harmonization.curation import BundleField, Curation
from leadline.studies.harmonization.mappings.entries import FILE_FIELDS, as_entry

Decision = Literal["INCLUDE", "EXCLUDE", "FLAG_FOR_REVIEW"]
LocationSource = Literal[
    "location_metadata_file",
    "data_payload",
    "package_metadata",
    "readme",
    "varadharajan_lookup",
    "unresolvable",
]
DECISIONS: tuple[Decision, ...] = get_args(Decision)
NO_FLAG = "none"


class Strict(Frozen):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)


class File(Strict):
    filename: str
    columns: list[str]
    row_count_estimate: int | None = None
    file_size_mb: float | None = None
    column_preview: str | None = None


class Site(Strict):
    site_id: str
    latitude: float | None = None
    longitude: float | None = None
    easting: float | None = None
    northing: float | None = None
    epsg: int | None = None
    elevation_m: float | None = None


class LocationResolution(Strict):
    source: LocationSource
    qc_flag_recommendation: Literal["g1", "g2"] | None = None
    site_coordinates: list[Site] = []


class TimeSeriesInference(Strict):
    is_timeseries: bool
    interval_min: float | None = Field(default=None, gt=0)
    reasoning: str


class ExperimentalContext(Strict):
    manipulation_detected: bool
    manipulation_type: str | None = None
    has_control_data: bool | None = None
    recommendation: Literal["include_all", "exclude_all", "flag_for_review"]


class SimilarDataset(Strict):
    index: int
    reason: str


class AnyBundle(Strict):
    """The fields that a bundle has in every domain."""

    package_id: str
    doi: str | None = None
    curator_decision: Decision
    confidence: float | None = Field(default=None, ge=0, le=1, description="That the decision is right")
    exclusion_reason: str | None = None
    data_payload_files: list[File] = []
    similar_dataset_reference: SimilarDataset | None = None
    open_questions: list[str] = []


class Bundle(AnyBundle):
    """The bundle of a schema with no `curation`, which is that for soil moisture."""

    doi: str | None
    location_metadata_files: list[File] = []
    sensor_metadata_files: list[File] = []
    readme_content: str | None = None
    location_resolution: LocationResolution
    time_series_inference: TimeSeriesInference
    experimental_context: ExperimentalContext
    skill_version: str | None = None
    run_id: str | None = None
    timestamp: str | None = None


@cache
def _declared_form(declared: str) -> type[AnyBundle]:
    curation = Curation.model_validate_json(declared)
    types: dict[str, Any] = {"text": str, "number": float, "boolean": bool}
    fields: dict[str, Any] = {name: (list[File], []) for name in curation.files}
    for place, (name, each) in enumerate(curation.fields.items()):
        kind = Literal[tuple(each.vocabulary)] if each.vocabulary else types[each.type]
        fields[f"field_{place}"] = (kind | None, Field(default=None, alias=name))
    return create_model("DeclaredBundle", __base__=AnyBundle, **fields)


@dataclass(frozen=True)
class Reading:
    """What a bundle says beyond doubt. None stands for anything that it leaves out or leaves unclear."""

    decision: str | None = None
    confidence: float | None = None
    files: Mapping[str, frozenset[str] | None] = field(default_factory=dict)
    location_source: str | None = None
    qc_flag: str | None = None
    is_timeseries: bool | None = None
    interval_min: float | None = None
    manipulated: bool | None = None
    exemplar: int | None = None
    faults: tuple[str, ...] = ()
    """Interface faults: each departure from the strict form."""
    answers: Mapping[str, str | float | bool | None] = field(default_factory=dict)
    """To the fields that the schema's `curation` declares."""

    def unsure(self, mark: float) -> bool:
        return self.decision == "FLAG_FOR_REVIEW" or (self.confidence is not None and self.confidence < mark)


def read_bundle(content: object, identifier: str, curation: Curation | None = None) -> Reading:
    """`content` is any parsed JSON. If it holds several bundles, the one for `identifier` is read."""
    bundle = bundle_within(content, identifier)
    if bundle is None:
        return Reading(faults=(f"there is no bundle for {identifier}",))
    faults = [] if bundle is content else ["the bundle is inside a container"]
    if _named(bundle) not in (identifier, None):
        faults.append(f"package_id is not {identifier}")
    try:
        (_declared_form(curation.model_dump_json()) if curation else Bundle).model_validate_json(
            json.dumps(bundle)
        )
    except ValidationError as error:
        faults += validation_problems(error)
    location = as_entry(bundle.get("location_resolution"))
    series = as_entry(bundle.get("time_series_inference") or bundle.get("time_series"))
    confidence = _number(bundle.get("confidence"))
    return Reading(
        decision=_decision(bundle.get("curator_decision", bundle.get("decision"))),
        confidence=confidence if confidence is not None and confidence <= 1 else None,
        files={
            name: _files(bundle, name, identifier)
            for name in (curation.file_fields if curation else FILE_FIELDS)
        },
        location_source=_term(location.get("source"), get_args(LocationSource)),
        qc_flag=_flag(location),
        is_timeseries=_typed(series.get("is_timeseries"), bool),
        interval_min=_number(series.get("interval_min")) or None,
        manipulated=_typed(as_entry(bundle.get("experimental_context")).get("manipulation_detected"), bool),
        exemplar=_typed(as_entry(bundle.get("similar_dataset_reference")).get("index"), int),
        faults=tuple(faults),
        answers={
            name: _answer(bundle.get(name), each) for name, each in (curation or Curation()).fields.items()
        },
    )


def _answer(value: Any, asked: BundleField) -> str | float | bool | None:
    if asked.vocabulary:
        return _term(value, asked.vocabulary)
    if asked.type == "text":
        return " ".join(value.casefold().split()) if isinstance(value, str) else None
    if asked.type == "number":
        return _number(value, lowest=-math.inf)
    return value if isinstance(value, bool) else None


def bundle_within(content: object, identifier: str) -> Mapping[str, Any] | None:
    if {"curator_decision", "decision"} & as_entry(content).keys() or _named(content) == identifier:
        return as_entry(content)
    inner = as_entry(content).get("datasets", content)
    candidates = inner if isinstance(inner, list) else as_entry(inner).values()
    found = [each for each in candidates if _named(each) == identifier]
    return found[0] if len(found) == 1 else None


def _named(bundle: object) -> object:
    return as_entry(bundle).get("package_id", as_entry(bundle).get("dataset_identifier"))


def _decision(value: object) -> str | None:
    if (include := _typed(as_entry(value).get("include"), bool)) is not None:
        return "INCLUDE" if include else "EXCLUDE"
    return "FLAG_FOR_REVIEW" if _term(value, ["FLAG"]) else _term(value, DECISIONS)


def _files(bundle: Mapping[str, Any], name: str, identifier: str) -> frozenset[str] | None:
    gathered = bundle.get("files")
    if name in bundle or not isinstance(gathered, list):
        listed = bundle.get(name, as_entry(gathered).get(name)) or []
    else:
        # A file with two roles has a category such as data_payload_and_location_metadata.
        role = name.removesuffix("_files")
        listed = [each for each in gathered if role in str(as_entry(each).get("category")).split("_and_")]
    names = [_file_name(each, identifier) for each in (listed if isinstance(listed, list) else [listed])]
    return frozenset(filter(None, names)) if all(names) else None


def _file_name(file: object, identifier: str) -> str | None:
    """Its path inside the package, also if the package's folder is written before it."""
    name = as_entry(file).get("filename", as_entry(file).get("name", file))
    return name.strip().rpartition(f"{identifier}/")[2].removeprefix("./") if isinstance(name, str) else None


def _flag(location: Mapping[str, Any]) -> str | None:
    for name in ("qc_flag_recommendation", "qc_flag"):
        if name in location:
            return NO_FLAG if location[name] is None else _term(location[name], ["g1", "g2"])
    return NO_FLAG if _term(location.get("source"), get_args(LocationSource)) else None


def _term(value: object, terms: Collection[str]) -> str | None:
    spelling = value.strip().casefold() if isinstance(value, str) else None
    return next((term for term in terms if term.casefold() == spelling), None)


def _typed(value: Any, kind: type) -> Any:
    return value if type(value) is kind else None


def _number(value: Any, lowest: float = 0) -> float | None:
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) and number >= lowest else None
