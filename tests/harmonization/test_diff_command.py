import json
import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

from leadline.cli import main
from tests.support.needs import REPOSITORY, shared_data

CATCH = "cruise,net,eggs,volume\nA,1,10,2.5\nA,2,0,3.5\nB,1,7,4.5\n"


@pytest.fixture
def diff(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, **files):
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        return CliRunner().invoke(main, ["diff", *map(str, arguments)], catch_exceptions=False)

    return run


@pytest.mark.parametrize(
    "key", [["--key", "cruise,net"], ["--key", "cruise", "--key", "net"], ["--key", "cruise", "net"]]
)
def test_any_table_under_any_key(diff, key):
    other = CATCH.replace("A,2,0", "A,2.0,1") + "C,1,1,1\n"
    result = diff("table", "gold", "other", *key, "--json", gold=CATCH, other=other)
    found = json.loads(result.stdout)
    assert result.exit_code == 1
    assert [found[name] for name in ("row_precision", "row_recall", "row_f1", "unequal_rows")] == [
        3 / 4,
        1,
        6 / 7,
        1,
    ]
    assert (found["cell_agreement"], found["subscores"]) == ({"eggs": 2 / 3, "volume": 1}, {})
    assert [diagnosis["kind"] for diagnosis in found["diagnoses"]] == ["extra_rows", "unequal_cells"]


def test_tiny_keys_of_another_domain_stay_apart(diff):
    files = {"gold": "emittance,v\n1e-9,1\n2e-9,2\n", "other": "emittance,v\n1e-9,2\n2e-9,1\n"}
    assert diff("table", "gold", "other", "--key", "emittance", **files).exit_code == 1


def test_another_domain_needs_only_a_schema(diff):
    schema = "version: 1\nkey: [cruise, net]\ntolerance: {absolute: 0.5}\n"
    other = CATCH.replace("2.5", "2.9")
    result = diff("table", "gold", "other", "--schema", "schema", gold=CATCH, other=other, schema=schema)
    assert (result.exit_code, result.stdout.splitlines()[0]) == (0, "The tables are equal. Key: cruise, net.")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gold", "gold"], "--key"),
        (["gold", "gold", "--key", "ship"], "no column 'ship'"),
        (["gold", "empty", "--key", "net"], "empty is empty"),
        (["gold", "none", "--key", "net"], "does not exist"),
        (["gold", "gold", "gold"], "two files"),
    ],
)
def test_bad_input_exits_with_2(diff, arguments, message):
    result = diff("table", *arguments, "--json", gold=CATCH, empty="")
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_the_text_shows_example_rows_and_no_control_characters(diff):
    result = diff(
        "table", "gold", "other", "--key", "cruise,net", gold=CATCH, other=CATCH + "C\x1b]0;x\x07y,1,1,1\n"
    )
    assert "extra_rows: The candidate has 1 row that the gold lacks." in result.stdout
    assert r"candidate  C\x1b]0;x\x07y" in result.stdout


def test_the_published_mapping_scores_of_dataset_7(diff):
    gold = shared_data("soil/gold/sm_data_harmonization_mapping.json")
    candidate = shared_data("soil/folds/fold-05-holdout-7/mapping.json")
    result = diff("mapping", gold, candidate, "--index", 7, "--json")
    assert result.exit_code == 1
    assert json.loads(result.stdout)["exact"] == {
        "destination_variable": [8, 8],
        "unit_conversion": [7, 8],
        "source_files": [7, 8],
        "source_pattern": [3, 8],
        "transformation": [0, 8],
    }
    assert "source_pattern        3/8" in diff("mapping", gold, candidate).stdout
    assert diff("mapping", gold, gold, "--index", 7).exit_code == 0
    assert diff("mapping", gold, candidate, "--index", 8).exit_code == 2


@pytest.mark.parametrize("zone", ["America/Denver", "Asia/Kolkata"])
def test_the_hosts_time_zone_changes_nothing(tmp_path, zone):
    header = "datetime_UTC,site_id,depth_m,replicate\n"
    (tmp_path / "gold.csv").write_text(header + "2021-06-01T06:00-06:00,a,1,1\n2021-06-01 12:00,b,1,1\n")
    (tmp_path / "other.csv").write_text(header + "2021-06-01T12:00Z,a,1,1\n2021-06-01T12:00Z,b,1,1\n")
    command = [sys.executable, "-m", "leadline", "diff", "table", "gold.csv", "other.csv"]
    result = subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"TZ": zone}, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.slow
@pytest.mark.parametrize(("flags", "count"), [([], 3), (["--runs", "2"], 7)])
def test_the_benchmark_finds_its_planted_differences(flags, count):
    command = [sys.executable, REPOSITORY / "benchmarks" / "tables.py", "--rows", "200000", *flags]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert [json.loads(line)["unequal_rows"] for line in lines] == [1000] * count
