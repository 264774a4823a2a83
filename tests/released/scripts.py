"""What the scripted model did in each kind of study when the project was paid for."""

import json
import re

from tests.support.scripted import use

MEAN_CO2 = "select avg(co2_ppm) from co2_weekly where year(date) = 1990"
PREDICTOR = """\
import numpy as np
def predict(points):
    return np.hypot(points[:, 3], points[:, 4]) < {radius}
"""
PACKAGE = "synthetic-99d8d0739981"  # d15
READINGS, SITES = "merged_readings.csv", "site_locations.csv"
PROGRAM = f"""\
import pandas as pd
raw = pd.read_csv("/data/raw/{PACKAGE}/{READINGS}")
time = pd.to_datetime(raw["date.time"], format="%m/%d/%y %H:%M") + pd.Timedelta(hours=7)
table = pd.DataFrame({{
    "datetime_UTC": time, "site_id": raw["Location"], "depth_m": raw["Depth (cm)"] / 100, "replicate": 1,
    "is_timeseries": True, "interval_min": None,
    "volumetric_water_content_m3_m3": raw["Volumetric Water Content"],
    "gravimetric_water_content_gH2O_gs": None, "water_potential_kPa": None,
}})
table = table[table["volumetric_water_content_m3_m3"] > -9999].copy()
table["interval_min"] = table.groupby(["site_id", "depth_m"])["datetime_UTC"].diff().dt.total_seconds() / 60
table.to_csv("harmonized.csv", index=False, date_format="%Y-%m-%dT%H:%M:%SZ")
sites = pd.read_csv("/data/raw/{PACKAGE}/{SITES}").set_axis(["site_id", "latitude", "longitude"], axis=1)
sites.assign(source_dataset_id="{PACKAGE}", qc_flag=None).to_csv("locations.csv", index=False)
"""
COLUMNS = {
    "datetime": ("date.time", READINGS, "datetime_UTC", "Parse as UTC-7, and convert to UTC."),
    "site_id": ("Location", READINGS, "site_id", "Copy it."),
    "depth": ("Depth (cm)", READINGS, "depth_m", "Divide by 100."),
    "latitude": ("Latitude", SITES, "latitude", "Look up the site."),
    "longitude": ("Longitude", SITES, "longitude", "Look up the site."),
    "volumetric_water_content": (
        "Volumetric Water Content",
        READINGS,
        "volumetric_water_content_m3_m3",
        "Copy it.",
    ),
}
MAPPING = {
    "index": 15,
    "dataset_identifier": PACKAGE,
    "doi": "doi:10.5555/SYNTHETIC.1.15",
    "archive_repository": "ESS-DIVE",
    "data_payload_files": [READINGS],
    "location_metadata_files": [SITES],
    "sensor_metadata_files": None,
    "harmonization_mappings": {
        category: {
            "pattern_1": {
                "source_pattern": column,
                "source_files": [file],
                "destination_variable": variable,
                "transformation": how,
                "unit_conversion": None,
            }
        }
        for category, (column, file, variable, how) in COLUMNS.items()
    },
}
BUNDLE = {
    "package_id": PACKAGE,
    "doi": MAPPING["doi"],
    "curator_decision": "INCLUDE",
    "confidence": 0.9,
    "exclusion_reason": None,
    "data_payload_files": [{"filename": READINGS, "columns": ["date.time", "Location"]}],
    "location_metadata_files": [{"filename": SITES, "columns": ["Location", "Latitude", "Longitude"]}],
    "sensor_metadata_files": [],
    "readme_content": "Times are in UTC-7.",
    "location_resolution": {"source": "location_metadata_file", "qc_flag_recommendation": None},
    "time_series_inference": {"is_timeseries": True, "interval_min": 60, "reasoning": "Hourly readings."},
    "experimental_context": {"manipulation_detected": False, "recommendation": "include_all"},
    "similar_dataset_reference": None,
    "open_questions": [],
    "skill_version": "1.0",
}


def script(request):
    if "simulate" in request.tools:
        return research(request)
    if "search_registry" in request.tools:
        return advise(request)
    if request.prompt.startswith(("Curate", "Harmonize")):
        return harmonize(request)
    return answer(request)


def writing(files, then=""):
    documents = [f"cat > {name} <<'END_OF_FILE'\n{text}\nEND_OF_FILE" for name, text in files.items()]
    return use("bash", command="\n".join([*documents, then]))


def answer(request):
    if not request.tools:
        return "FINAL ANSWER: 350"
    if "sql" not in request.tools:
        return "FINAL ANSWER: 354.14" if request.turn else use("bash", command="ls /data/raw")
    if not request.turn:
        return use("sql", query=MEAN_CO2)
    return "FINAL ANSWER: " + re.search(r"3\d\d\.\d+", request.tool_results[-1])[0]


def harmonize(request):
    if not request.tools:  # It gets the time zone wrong, so that not every score is 1.
        program = PROGRAM.replace("hours=7", "hours=6")
        return f"```python\n{program}```\n```json\n{json.dumps(MAPPING)}\n```"
    if request.turn:
        return "Done."
    if request.prompt.startswith("Curate"):
        return writing({"bundle.json": json.dumps(BUNDLE)})
    return writing({"harmonize.py": PROGRAM, "mapping.json": json.dumps(MAPPING)}, "python harmonize.py")


def research(request):
    if request.turn == 0:
        return use("simulate", points=[[1.2, 1.3, 0.5, step / 400, step / 400, 0.0] for step in range(10)])
    if request.turn == 1:
        return writing({"predictor.py": PREDICTOR.format(radius=0.018)})
    return "Small amplitudes survive."


def advise(request):
    if not request.turn:
        return use("search_registry", query="comma-separated", limit=1)
    if not request.tool_results[-1].startswith("["):
        return json.dumps({"status": "abstained", "reason_code": "registry_unavailable", "message": "Down."})
    hits = json.loads(request.tool_results[-1])
    cited = [{"id": hit["record"]["fairsharing_id"], "hash": hit["hash"]} for hit in hits]
    recommendations = [each | {"kind": "data_format", "reason": "It is a table."} for each in cited]
    return json.dumps({"status": "succeeded", "recommendations": recommendations, "evidence": cited})
