"""One synthetic package: its raw files, and its gold code, mapping entry and bundle."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from leadline.builtin.soil.synthetic.layouts import LAYOUTS, RawLayout, Source, each_row
from leadline.builtin.soil.synthetic.sampling import Sample

SITES_FILE = "site_locations.csv"
REGISTRY_FILE = "point_locations.csv"
LOCATION_SOURCES = {
    "payload": ("data_payload", None),
    "file": ("location_metadata_file", None),
    "readme": ("readme", None),
    "registry": ("varadharajan_lookup", "g1"),
    "none": ("unresolvable", "g2"),
}
REASONS = {
    "no moisture": "It holds no soil-moisture observations.",
    "few": "It holds only a few single readings.",
    "undated": "Its readings cannot be dated.",
    "warmed": "Every plot is experimentally warmed.",
    "older": "It is an earlier version of a dataset that is included.",
}
MODULE = '''\
"""Model-written gold for a synthetic package."""

from common import number, observation, {places}result, utc

INDEX = {index}


def harmonize(ctx):
    rows = []
{loops}
    where = {where}
    return result(ctx.dsid(INDEX), rows, where, is_timeseries={series}, flag={flag!r})
'''


@dataclass(frozen=True)
class SyntheticPackage:
    sample: Sample

    @cached_property
    def layout(self) -> RawLayout:
        return LAYOUTS[self.sample.design.layout](self.sample)

    @property
    def files(self) -> dict[str, str]:
        files = {"README.md": self._readme(), **self.layout.payload, **self.layout.sensors}
        if self.sample.design.coordinates == "file":
            files[SITES_FILE] = site_table(self.sample, self.sample.sites)
        return files

    def _readme(self) -> str:
        design = self.sample.design
        lines = ["# A synthetic package", "", "Nothing here was measured.", self.layout.remark]
        if design.flaw != "undated":
            lines.append(f"Times are in {design.clock}.")
        if design.flaw != "no moisture":
            lines.append(
                f"{design.value} is the {design.unit.category.replace('_', ' ')}, in {design.unit.name}."
            )
        lines.append(f"A missing value is {design.missing or 'an empty cell'}.")
        if design.coordinates == "readme":
            lines += [
                f"{site} lies at {north} N, {-east} W." for site, (north, east) in self.sample.sites.items()
            ]
        return "\n".join(lines) + "\n"

    @property
    def _location_files(self) -> list[str]:
        return {"payload": list(self.layout.payload), "file": [SITES_FILE]}.get(
            self.sample.design.coordinates, []
        )

    @property
    def code(self) -> str:
        design, layout = self.sample.design, self.layout
        factor = "" if design.unit.factor == 1 else f", {design.unit.factor}"
        body = [
            f"time = utc(row[{design.time!r}], {design.time_format!r}, {design.utc_offset})",
            f"depth = {layout.depth.code}",
            f"value = number({layout.value.code}{factor})",
            f"rows.append(observation(time, {layout.site.code}, depth, {layout.replicate.code}, "
            f"{design.unit.argument}=value))",
        ]
        lines = [*enumerate(layout.loops, 1), *((len(layout.loops) + 1, line) for line in body)]
        where = self._where()
        return MODULE.format(
            places="places, " if where.startswith("places") else "",
            index=self.sample.index,
            loops="\n".join("    " * level + line for level, line in lines),
            where=where,
            series=design.minutes is not None,
            flag="d1" if design.layout == "cores" else LOCATION_SOURCES[design.coordinates][1],
        )

    def _where(self) -> str:
        design = self.sample.design
        if design.coordinates == "registry":
            return f"places(ctx.rows(ctx.ref_idx, {REGISTRY_FILE!r}), 'Location_ID', 'Latitude', 'Longitude')"
        if files := self._location_files:
            return f"places({each_row(self.sample, files[0])}, {design.site!r}, 'Latitude', 'Longitude')"
        return repr(self.sample.sites if design.coordinates == "readme" else {})

    @property
    def entry(self) -> dict[str, Any]:
        flaw = self.sample.design.flaw
        return {
            "index": self.sample.index,
            "dataset_identifier": self.sample.identifier,
            "doi": self.sample.doi,
            "archive_repository": "ESS-DIVE",
            "data_payload_files": None if flaw else list(self.layout.payload),
            "location_metadata_files": None if flaw else self._location_files or None,
            "sensor_metadata_files": None if flaw else list(self.layout.sensors) or None,
            "harmonization_mappings": f"EXCLUDED: {REASONS[flaw]}" if flaw else self._rules(),
        }

    def _rules(self) -> dict[str, Any]:
        design, layout, unit = self.sample.design, self.layout, self.sample.design.unit
        value, payload = layout.value, list(layout.payload)
        if unit.factor != 1:
            conversion = f"Multiply by {unit.factor}, from {unit.name}."
            value = value._replace(types=(*value.types, "scale"), conversion=conversion)
        time = Source("", design.time, f"Parse as {design.clock}, and convert to UTC.", ("parse_time",))
        return {
            "datetime": _rule("datetime_UTC", time, payload),
            "site_id": _rule("site_id", layout.site, payload),
            "depth": _rule("depth_m", layout.depth, payload),
            "replicate": _rule("replicate", layout.replicate, payload),
            **{
                axis: _rule(axis, self._axis(axis), self._location_files)
                for axis in ("latitude", "longitude")
            },
            unit.category: _rule(unit.destination, value, payload),
        }

    def _axis(self, axis: str) -> Source:
        name = axis.title()
        return {
            "payload": Source("", name, f"Take {name} as it is.", ("copy",)),
            "file": Source("", name, f"Look up the site in {SITES_FILE}.", ("lookup",)),
            "readme": Source("", None, "Parse it from the README.", ("extract",)),
            "registry": Source("", None, "Look up the site in the location registry.", ("lookup",)),
            "none": Source("", None, "No source gives it, so it is left null.", ("absent",)),
        }[self.sample.design.coordinates]

    def bundle(self, similar: int | None) -> dict[str, Any]:
        design, entry = self.sample.design, self.entry
        source, flag = LOCATION_SOURCES[design.coordinates]
        headers = {name: text.partition("\n")[0].split(design.delimiter) for name, text in self.files.items()}
        headers |= {name: list(self.layout.headers) for name in self.layout.payload}
        advice = {"none": "include_all", "half": "flag_for_review", "all": "exclude_all"}[design.warming]
        decision = "FLAG_FOR_REVIEW" if design.warming == "half" else "INCLUDE"
        return {
            "package_id": self.sample.identifier,
            "doi": self.sample.doi,
            "curator_decision": "EXCLUDE" if design.flaw else decision,
            "confidence": design.confidence,
            "exclusion_reason": REASONS[design.flaw] if design.flaw else None,
            **{
                field: [{"filename": name, "columns": headers[name]} for name in names or ()]
                for field, names in entry.items()
                if field.endswith("_files")
            },
            "readme_content": self._readme(),
            "location_resolution": {"source": source, "qc_flag_recommendation": flag},
            "time_series_inference": {
                "is_timeseries": design.minutes is not None,
                "interval_min": design.minutes,
                "reasoning": "Fixed sensors are read at even steps." if design.minutes else "Single samples.",
            },
            "experimental_context": {
                "manipulation_detected": design.warming != "none",
                "manipulation_type": None if design.warming == "none" else "warming",
                "recommendation": advice,
            },
            "similar_dataset_reference": similar and {"index": similar, "reason": "It has the same layout."},
        }


def site_table(sample: Sample, sites: dict[str, tuple[float, float]]) -> str:
    rows = [[site, *position] for site, position in sites.items()]
    return sample.table([[sample.design.site, "Latitude", "Longitude"], *rows])


def _rule(destination: str, source: Source, files: list[str]) -> dict[str, Any]:
    rule = {
        "source_pattern": source.pattern,
        "source_files": files if source.pattern else None,
        "destination_variable": destination,
        "transformation": source.prose,
        "transformation_types": list(source.types),
        "unit_conversion": source.conversion,
    }
    return {"pattern_1": rule}
