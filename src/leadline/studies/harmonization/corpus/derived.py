"""A gold bundle for a corpus that has none. It holds only what the mapping and the tables show."""

from typing import Any

from leadline.studies.harmonization.corpus.facts import Facts
from leadline.studies.harmonization.curation import Curation
from leadline.studies.harmonization.mappings.entries import FILE_FIELDS, RULES, Entry, is_excluded

NOTE = "This bundle is derived from the gold mapping and tables. What they do not show is left out."
SOURCE_OF_FLAG = {"g1": "varadharajan_lookup", "g2": "unresolvable"}


def derive_bundle(
    entry: Entry, columns: dict[str, list[str]], facts: Facts | None, curation: Curation | None = None
) -> dict[str, Any]:
    bundle = {
        "package_id": entry["dataset_identifier"],
        "doi": entry.get("doi"),
        "curator_decision": "EXCLUDE" if is_excluded(entry) else "INCLUDE",
        "exclusion_reason": entry[RULES] if is_excluded(entry) else None,
        "open_questions": [NOTE],
    }
    for field in curation.file_fields if curation else FILE_FIELDS:
        names = entry.get(field) or []
        bundle[field] = [{"filename": name, "columns": columns.get(name, [])} for name in names]
    if curation:
        return bundle
    if facts and facts.is_timeseries is not None:
        bundle["time_series_inference"] = {
            "is_timeseries": facts.is_timeseries,
            "interval_min": facts.interval_min if facts.is_timeseries else None,
            "reasoning": "The median gap between the readings of a series.",
        }
    if location := _location(entry, facts):
        bundle["location_resolution"] = location
    return bundle


def _location(entry: Entry, facts: Facts | None) -> dict[str, str | None] | None:
    flags = [flag for flag in SOURCE_OF_FLAG if facts and flag in (facts.flags or ())]
    files = set(entry.get("location_metadata_files") or ())
    if is_excluded(entry) or len(flags) + bool(files) != 1:
        return None  # No source is shown, or several are.
    if flags:
        return {"source": SOURCE_OF_FLAG[flags[0]], "qc_flag_recommendation": flags[0]}
    in_payload = files <= set(entry.get("data_payload_files") or ())
    return {
        "source": "data_payload" if in_payload else "location_metadata_file",
        "qc_flag_recommendation": None,
    }
