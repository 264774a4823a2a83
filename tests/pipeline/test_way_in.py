"""The README's way in for a user's own data runs as it is written, with no key. The data is synthetic."""

import random

import pytest

import leadline
from tests.pipeline.test_docs import blocks
from tests.support import needs
from tests.support.projects import Shell

pytestmark = pytest.mark.slow


def write_samples(folder, *, in_fahrenheit=False):
    rng, lines = random.Random(0), ["lake,date,temp_c,oxygen_mg_l"]
    for year in range(2015, 2025):
        for month in range(4, 11):
            for warmth, lake in enumerate(["Alder", "Birch", "Cedar", "Egret"]):
                temp = rng.gauss(20 + warmth - 2 * abs(month - 7), 1)
                temp = temp * 1.8 + 32 if in_fahrenheit else temp
                lines.append(f"{lake},{year}-{month:02}-15,{temp:.1f},{rng.gauss(9, 1):.2f}")
    folder.mkdir(exist_ok=True)
    (folder / "samples.csv").write_text("\n".join(lines) + "\n")


def test_a_folder_becomes_questions_and_a_gate_that_stops_a_faulty_release(tmp_path):
    shown = blocks(needs.REPOSITORY / "README.md", "console")
    first, second = (each for each in shown if "tables-202" in each)
    assert "--questions" not in first and "KEY" not in first + second
    (tmp_path / "clone").mkdir()
    write_samples(tmp_path / "tables-2025")
    Shell(tmp_path / "clone").run("bash", "-ec", first)

    project = Shell(tmp_path / "mine")
    rows = leadline.load_results("model=oracle", project=project.folder, held_out=True)
    assert len(rows) >= 50 and rows["correct"].all() and set(rows["origin"]) == {"template"}
    project.run("git", "add", "--all")
    hidden = [
        each for each in leadline.list_questions(project=project.folder, held_out=True) if each.held_out
    ]
    assert 0.1 < len(hidden) / len(rows) < 0.3
    tracked = project.run("git", "ls-files").stdout.splitlines()
    words = " ".join(" ".join((project.folder / name).read_text().split()) for name in tracked)
    assert [each.id for each in hidden if each.text in words] == []
    assert all(each.text in words for each in leadline.list_questions(project=project.folder))
    assert not [name for name in tracked if name.startswith("drafts")]

    write_samples(tmp_path / "tables-2026", in_fahrenheit=True)
    verdict = project.run("bash", "-ec", second, expect=1).stdout.partition("Gate for main: FAILED")[2]
    assert "samples.temp_c" in verdict and "samples.oxygen" not in verdict
    write_samples(tmp_path / "tables-2026")
    mended = project.run("bash", "-ec", second.replace("add v2", "add v2 --replace"))
    assert "Gate for main: passed" in mended.stdout
