"""A release's name stays as it was written, whatever YAML, Hydra or DVC would take it for."""

import csv
import json

import pytest
from dvc.utils.hydra import apply_overrides

import leadline
from leadline.core.disk.files import write_texts
from leadline.core.errors import InputError
from leadline.operations import pipeline
from leadline.operations.config.files import edited
from leadline.studies.readiness.questions import read_questions
from tests.support.lab import Lab

NAMES = ["2024", "2026.1", "2026-03-01", "007", "008", "1e3", "no", "v1.0+fix", "v1.0-fix", "1_0", "2026.10"]
QUESTIONS = """
release: 2024
questions:
  - {id: Q1, text: 'How many?', kind: number, sql: select n from t, follows_release: true}
  - id: Q2
    text: And now?
    kind: number
    since: 007
    until: 2026.10
    follows_release: true
    sql: {007: select n from t, 2026.10: select -n from t}
"""


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("names")
    tables = {f"{name}/t.csv": f"n\n{place}\n" for place, name in enumerate(NAMES, start=1)}
    write_texts(folder, {"q.yml": QUESTIONS, **tables})
    releases = {name: folder / name for name in NAMES}
    return leadline.init(folder / "project", questions=folder / "q.yml", releases=releases)


@pytest.fixture
def lab(made):
    saved = {path: path.read_bytes() for path in (made / "params.yaml", made / "conf/study/main.yaml")}
    yield Lab(made)
    for path, content in saved.items():
        path.write_bytes(content)


def under_test(lab, *words):
    return lab.select("model=oracle", *words).study.config.release


def test_overrides_keep_each_name(lab):
    assert list(lab.select().study.config.releases) == NAMES
    for key in ("release", "study.release", "studies.main.release"):
        assert [under_test(lab, f"{key}={name}") for name in ("2026.10", "1e3")] == ["2026.10", "1e3"]


@pytest.mark.slow
def test_sweeps_keep_each_name(lab):
    swept = lab.run(f"release={','.join(NAMES)}", "model=oracle")
    assert [each.study.config.release for each in swept.evaluations] == NAMES
    asked = [len(each.results) for each in swept.evaluations]
    assert asked == [1] * 3 + [2] * 8
    rows = leadline.load_results("release=2026.10", project=lab.folder)
    assert set(rows["release"]) == {"2026.10"}


def test_files_need_no_quotes(lab):
    study = lab.folder / "conf/study/main.yaml"
    study.write_text(study.read_text().replace("'", ""))
    for name in ("2026.10", "007", "1e3", "no"):
        lab.write("params.yaml", f"studies:\n  main:\n    release: {name}\n")
        config = lab.select("model=oracle").study.config
        assert (config.release, list(config.releases)) == (name, NAMES)


@pytest.mark.parametrize("name", [name for name in NAMES if not name.startswith("2026.1")])
def test_a_name_that_dvc_sets_is_found(lab, name):
    apply_overrides(lab.folder / "params.yaml", [f"studies.main.release={name}"])
    assert under_test(lab) == name


def test_names_that_dvc_reads_alike_must_be_quoted(lab):
    apply_overrides(lab.folder / "params.yaml", ["studies.main.release=2024"])
    apply_overrides(lab.folder / "params.yaml", ["studies.main.release=2026.10"])
    with pytest.raises(InputError, match=r"may be 2026\.1 or 2026\.10"):
        under_test(lab)
    for name in ("2026.1", "2026.10"):
        apply_overrides(lab.folder / "params.yaml", [f"studies.main.release='{name}'"])
        assert under_test(lab) == name


@pytest.mark.slow
def test_the_pipeline_records_the_name_that_was_meant(tmp_path):
    questions = "- {id: Q1, text: 'How many?', kind: number, sql: select n from t}\n"
    write_texts(tmp_path, {"q.yml": questions, "data/t.csv": "n\n1\n"})
    releases = {"2026.10": tmp_path / "data"}
    lab = Lab(leadline.init(tmp_path / "project", questions=tmp_path / "q.yml", releases=releases))
    leadline.add_release("no", tmp_path / "data", project=lab.folder)
    assert "release: 'no'" in (lab.folder / "params.yaml").read_text()
    apply_overrides(lab.folder / "params.yaml", ["studies.main.release=2026.10"])
    pipeline.plan_all(lab.project)
    assert "release: '2026.10'" in (lab.folder / "params.yaml").read_text()
    pipeline.run_and_pack(lab.select())
    pipeline.report(lab.select("tracking=off"))
    assert json.loads((lab.folder / "metrics/main.json").read_text())["release"] == "2026.10"
    plotted = csv.DictReader((lab.folder / "plots/main/history.csv").read_text().splitlines())
    assert "2026.10" in {row["version"] for row in plotted}


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("q.jsonl", '{"id": "Q", "text": "?", "kind": "number", "sql": "x", "since": 2026.10}'),
        ("q.json", '[{"id": "Q", "text": "?", "kind": "number", "sql": "x", "since": 2026.10}]'),
        ("q.csv", "id,text,kind,sql,since\nQ,?,number,x,2026.10\n"),
    ],
)
def test_questions_keep_the_name(tmp_path, file, text):
    write_texts(tmp_path, {file: text})
    assert read_questions(tmp_path / file).questions[0].since == "2026.10"


def test_a_file_with_names_that_read_alike_is_not_edited(tmp_path):
    write_texts(tmp_path, {"main.yaml": "releases:\n  2026.1: a\n  2026.10: b\n"})
    with pytest.raises(InputError, match=r"line 3.*Put both in quotes"), edited(tmp_path / "main.yaml"):
        pass
