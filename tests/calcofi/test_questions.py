"""The shipped calcofi study, on the mirror. Nothing here reaches the public release."""

import json
import re
from collections import Counter

import duckdb
import pytest

from leadline.data.yaml_files import read_yaml
from leadline.sandbox.proxy import AllowList
from leadline.studies.readiness.questions import read_questions
from tests.support import needs
from tests.support.calcofi_answers import Providers

QUESTIONS = {
    each.id: each for each in read_questions(needs.REPOSITORY / "gold/calcofi/questions.yml").questions
}
BEYOND_THE_MIRROR = ["R6", "R7", "R8", "I5", "I6", "I7", "A6"]
ON_THE_MIRROR = [each for each in QUESTIONS if each not in BEYOND_THE_MIRROR]
CASES = f"cases=[{','.join(ON_THE_MIRROR)}]"
# The columns of obs_env and obs_bio in v2026.10.21. The metadata at hand is older than these tables.
OBSERVATIONS = {
    "VARCHAR": "dataset_key sample_key grid_key site_key cruise_key taxon_key life_stage measurement_type "
    "units measurement_qual tow_type effort_class",
    "DOUBLE": "latitude longitude depth_min_m depth_max_m value measurement_prec std_haul_factor prop_sorted "
    "volume_sampled_m3 density_per_10m2 density_per_1000m3",
    "BIGINT": "obs_id root_id year quarter depth_bin hex_id hex7",
    "TIMESTAMP": "datetime",
    "BOOLEAN": "qual_ok",
}


@pytest.fixture(scope="module")
def providers():
    return Providers(needs.shared_data("calcofi/providers"))


@pytest.fixture(scope="module")
def metadata():
    return json.loads(needs.shared_data("calcofi/catalogs/v2026.08.14_metadata.json").read_bytes())


@pytest.fixture(scope="module")
def documented(metadata):
    """Empty tables with the public release's columns."""
    observed = [f"{name} {kind}" for kind, names in OBSERVATIONS.items() for name in names.split()]
    tables = {"obs_env": observed, "obs_bio": observed, "sample": [], "taxon": [], "cruise": []}
    for place, column in metadata["columns"].items():
        table, _, name = place.partition(".")
        if table in ("sample", "taxon", "cruise") and name != "geom":
            tables[table].append(f'"{name}" {column["data_type"]}')
    with duckdb.connect() as database:
        for table, columns in tables.items():
            database.execute(f"create table {table} ({', '.join(columns)})")
        yield database


@pytest.fixture(scope="module")
def on_mirror(mirror):
    return ["study=calcofi", f"study.releases.mirror={mirror['extract-2']}", "release=mirror"]


@pytest.fixture(scope="module")
def oracle_rows(mirrored, on_mirror):
    words = [*on_mirror, CASES, "model=oracle", "condition=release", "repeats=1"]
    mirrored.leadline("run", *words, "tracking=off")
    return {row["case"]: row for row in mirrored.json("results", *words)}


def test_the_tiers_are_the_pilots_and_the_questions_are_not():
    pilot = read_questions(needs.shared_data("calcofi/pilot/questions.yml")).questions
    tiers = {"retrieval": 8, "integration": 7, "analysis": 6, "unanswerable": 3}
    assert Counter(each.tier for each in QUESTIONS.values()) == Counter(each.tier for each in pilot) == tiers
    assert not {each.text for each in pilot} & {each.text for each in QUESTIONS.values()}


@pytest.mark.parametrize("case", ON_THE_MIRROR)
def test_a_reference_equals_separate_code_over_the_providers_files(case, oracle_rows, providers):
    row, expected = oracle_rows[case], getattr(providers, case.lower())()
    if QUESTIONS[case].kind == "none":
        assert (row["reference"], expected) == ("NOT AVAILABLE", 0)
    else:
        assert row["reference"] == pytest.approx(expected, rel=1e-6)
    assert row["correct"]


def test_leaving_out_the_zero_catches_gives_a_wrong_answer(providers):
    assert providers.a1(least_count=1) > 2 * providers.a1()


def test_the_warmest_cruise_has_one_ship(providers, documented):
    """The mirror has no table of cruises, so one is made from the providers' file of nets."""
    database = documented.cursor()
    database.register("bottles", providers.bottles.query("2002 <= year <= 2006"))
    database.register("nets", providers.nets)
    database.execute("""
        create temporary view cruise as select distinct cruise as cruise_key, ship as ship_name from nets;
        create temporary view obs_env as
        select 'calcofi_bottle' as dataset_key, 'temperature' as measurement_type, true as qual_ok, year,
          printf('%05.1f %05.1f', line, station) as site_key, cruise as cruise_key, depth as depth_min_m,
          temperature as value
        from bottles""")
    assert database.sql(QUESTIONS["I6"].sql).fetchall() == [(providers.i6(),)]


@pytest.mark.parametrize("case", QUESTIONS)
def test_the_sql_fits_the_documented_release(case, documented, metadata):
    sql = QUESTIONS[case].sql
    assert len(documented.sql(sql).columns) == 1
    datasets = set(re.findall(r"dataset_key = '(.+?)'", sql))
    assert datasets and datasets <= set(metadata["datasets"])
    for measurement in re.findall(r"measurement_type = '(.+?)'", sql):
        assert datasets & set(metadata["measurement_types"][measurement]["datasets"])


def test_what_the_mirror_cannot_answer_is_refused(mirrored, on_mirror):
    refused = mirrored.leadline("plan", *on_mirror, expect=2).stderr
    assert re.findall(r"\b([RIAU]\d): ", refused) == BEYOND_THE_MIRROR


@pytest.mark.slow
def test_the_misfiled_cruise_makes_a_reference_drift(mirrored, mirror, providers):
    releases = [f"study.releases.{name}={url}" for name, url in mirror.items()]
    words = ["release=extract-1", "release=extract-2", "study=calcofi", *releases, CASES]
    moved = {"case": "I2", "before": providers.i2(lost_cruise=200907), "after": providers.i2()}
    assert mirrored.json("compare", *words)["drift"] == [moved]


def test_it_plans_the_pilots_cells_and_stays_out_of_the_pipeline(mirrored, on_mirror):
    plan = mirrored.json("plan", *on_mirror, CASES)
    pilot = needs.shared_data("calcofi/pilot/expected_summary.csv").read_text().splitlines()[1:]
    planned = {(each["model"], each["effort"], each["condition"]): each["run"] for each in plan["cells"]}
    assert planned == {tuple(row.split(",")[:3]): 3 * len(ON_THE_MIRROR) for row in pilot}
    assert "calcofi" not in read_yaml(needs.REPOSITORY / "params.yaml")["studies"]


def test_raw_trials_can_reach_the_providers_and_not_the_release(metadata):
    study = read_yaml(needs.REPOSITORY / "conf/study/calcofi.yaml")
    hosts = AllowList(study["raw_network"]["allow"])
    sources = [each["link_data_source"] for each in metadata["datasets"].values()]
    assert not any(hosts.refusal(source.split("/")[2], 443) for source in sources if source)
    assert all(hosts.refusal(source.split("/")[2], 443) for source in study["releases"].values())
    assert hosts.refusal("calcofi.io", 443)
