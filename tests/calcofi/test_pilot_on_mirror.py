"""The pilot's own questions, as a user would run them on the mirror."""

import csv
import re

import pytest
import yaml

from tests.support import needs
from tests.support.projects import Shell

pytestmark = pytest.mark.slow

PUBLISHED = ["R3", "R4", "A1", "I2"]
NOT_IN_THE_MIRROR = ["R2", "R5", "R6", "R7", "R8", "I1", "I3", "I4", "I6", "A6"]
CORRECTION = "replace(cruise_key, '2009-07-31M4', '2009-07-33MH') cruise_key"


@pytest.fixture(scope="module")
def pilot():
    return needs.shared_data("calcofi/pilot")


def init(folder, questions, mirror, expect=0):
    releases = [word for name, url in mirror.items() for word in ("--release", f"{name}={url}")]
    return Shell(folder).leadline("init", "project", "--questions", questions, *releases, expect=expect)


@pytest.fixture(scope="module")
def project(pilot, mirror, tmp_path_factory):
    folder, file = tmp_path_factory.mktemp("pilot"), yaml.safe_load((pilot / "questions.yml").read_text())
    chosen = {each["id"]: each for each in file["questions"] if each["id"] in PUBLISHED}
    plain = chosen["I2"] | {"id": "I2-plain", "sql": chosen["I2"]["sql"].replace(CORRECTION, "cruise_key")}
    plain["text"] += " Take the keys as they stand."
    (folder / "questions.yml").write_text(yaml.safe_dump(file | {"questions": [*chosen.values(), plain]}))
    init(folder, "questions.yml", mirror)
    return Shell(folder / "project")


def test_four_questions_give_the_published_values(project, pilot):
    project.leadline("run", "model=oracle", "tracking=off")
    rows = {row["case"]: row for row in project.json("results")}
    with (pilot / "reference_answers.csv").open() as file:
        published = {row["id"]: row["reference"] for row in csv.DictReader(file)}
    for case in PUBLISHED:
        assert rows[case]["reference"] == pytest.approx(float(published[case]), rel=1e-9)
        assert rows[case]["correct"]


def test_compare_finds_the_misfiled_cruise_with_no_trial(project):
    comparison = project.json("compare", "release=extract-1", "release=extract-2", "model=decline")
    assert comparison["drift"] == [{"case": "I2-plain", "before": 1010, "after": 1030}]


def test_compare_prints_the_drift(project):
    shown = project.leadline("compare", "release=extract-1", "release=extract-2").stdout
    assert re.search(r"I2-plain\W+1,?010\W+1,?030", shown), shown


def test_the_other_questions_are_refused_by_id_all_at_once(pilot, mirror, tmp_path):
    refused = init(tmp_path, pilot / "questions.yml", mirror, expect=2).stderr
    assert re.findall(r"\b([RIAU]\d): ", refused) == NOT_IN_THE_MIRROR
    assert not (tmp_path / "project").exists()
