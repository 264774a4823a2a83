import runpy

import pytest

from leadline.core.errors import InputError
from leadline.studies.harmonization.mappings.comparison import mapping_problems
from leadline.studies.harmonization.mappings.entries import read_entry
from leadline.studies.skills import load_skill
from tests.support.needs import REPOSITORY

SKILLS = REPOSITORY / "skills"


def skill(folder, text):
    (folder / "mine").mkdir(exist_ok=True)
    (folder / "mine" / "SKILL.md").write_bytes(text.encode())
    return load_skill(folder / "mine", folder)


@pytest.mark.parametrize("name", ["soil-curator", "soil-harmonizer"])
def test_shipped_skills_follow_the_specification(name, tmp_path):
    shipped = load_skill(SKILLS / name, tmp_path)
    assert (shipped.name, shipped.departures) == (name, ())
    assert shipped.version != "unversioned"
    assert shipped.instructions.count("\n") < 500


def test_the_harmonizers_example_is_a_valid_mapping():
    assert mapping_problems(read_entry(SKILLS / "soil-harmonizer/references/mapping.json")) == []


def test_the_harmonizers_helper_converts_utm():
    convert = runpy.run_path(str(SKILLS / "soil-harmonizer/scripts/helpers.py"))["utm_to_degrees"]
    # Site ss01 of Falco et al. (2020), as the original study's agent converted it.
    assert convert(331053.6542, 4309609.939, 13) == pytest.approx((38.9191494856, -106.9487713896), abs=1e-7)


def test_a_skill_that_departs_from_the_specification_still_loads(tmp_path):
    text = (
        "\ufeff---\r\nname: my_skill\r\ndescription: x\r\nmetadata: {version: 1.10, tags: [a]}\r\n---\r\nGo."
    )
    loaded = skill(tmp_path, text)
    assert (loaded.version, loaded.instructions) == ("1.10", "Go.")
    assert len(loaded.departures) == 3


def test_any_file_changes_the_label_even_under_one_version(tmp_path):
    text = "---\nname: mine\ndescription: x\nmetadata: {version: '1'}\n---\nGo."
    before = skill(tmp_path, text).label
    (tmp_path / "mine" / "notes.md").write_text("More.")
    assert before.startswith("1+")
    assert skill(tmp_path, text).label != before


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Just text.", "front matter"),
        ("---\nname: [\n---\nGo.", "not valid YAML"),
        ("---\nname: mine\n---\nGo.", "description"),
        ("---\nname: a\nname: b\n---\nGo.", "line 3: the key 'name' repeats line 2"),
        ("---\n- a\n---\nGo.", "name"),
        ("---\nname: mine\ndescription: x\n---\n", "no instructions"),
    ],
)
def test_a_broken_skill_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        skill(tmp_path, text)
