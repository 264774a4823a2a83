"""A team's own files, unchanged: skills, packages, environments and fold runs that were paid for."""

import gzip
import json
import shutil
import subprocess
import sys

import pytest

import leadline
from leadline.core.errors import InputError
from leadline.core.records import Outcome, Step
from leadline.sandbox.audit import audit
from tests.support.harmonization import PIT, RIDGE_A, RIDGE_B, by_case, empty_lab, real_lab, synthetic_lab
from tests.support.needs import shared_data

ONE = ("model=oracle", "condition=harmonizer", "cases=[d01]")


def birds(folder):
    lab = empty_lab(folder)
    leadline.new_study("harmonization", "lab", project=folder)
    return lab


@pytest.mark.slow
def test_a_skill_can_start_at_a_heading_and_hold_a_folder_named_gold(tmp_path):
    lab, skill = birds(tmp_path), tmp_path / "skills" / "lab-harmonizer"
    for each in (skill, skill.with_name("lab-curator")):
        text = (each / "SKILL.md").read_text()
        (each / "SKILL.md").write_text(f"{text}\n# SYSTEM PROMPT\nBe exact.\n")
    lab.write("skills/lab-harmonizer/references/gold/mapping.json", "[]")
    whole, cut = (
        lab.run(*ONE, *words).results[0].trial for words in ([], ["+study.skills.heading=System prompt"])
    )
    assert "Check the bundle" in whole.task.system
    assert cut.task.system.endswith("/data/skill.\n\n# SYSTEM PROMPT\nBe exact.")
    with pytest.raises(InputError, match="no heading 'Other'"):
        lab.study("+study.skills.heading=Other")

    def reaches(command):
        step = Step(kind="tool", tool="bash", arguments={"command": command})
        return bool(audit(Outcome(status="finished", transcript=(step,)), cut.condition).forbidden)

    assert not reaches("cd /data/skill && cat references/gold/mapping.json references/gold/*.json")
    assert reaches("cat gold/lab/mapping.json")
    assert reaches("cat ../../gold/mapping.json")


def test_a_case_runs_and_keeps_its_key_while_another_package_is_missing(tmp_path):
    lab = synthetic_lab(tmp_path)
    keys = lab.keys(*ONE)
    shutil.rmtree(tmp_path / "corpus" / "raw" / lab.entries()[PIT]["dataset_identifier"])
    assert keys and lab.keys(*ONE) == keys
    (lab.project.cache / "harmonization").unlink()
    assert lab.run(*ONE).results[0].value() == 1
    with pytest.raises(InputError, match="bought without their headers"):
        leadline.plan("study=lab", "model=sonnet-5-5", *ONE[1:], project=tmp_path)
    with pytest.raises(InputError, match="is not in"):
        lab.study()


def test_gold_code_and_the_rerun_use_the_study_s_python(tmp_path):
    lab = birds(tmp_path)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    (next(tmp_path.glob("env/lib/*/site-packages")) / "ringing.py").write_text("COUNT = 4\n")
    lab.write(
        "gold/lab/code/common.py",
        "class Context:\n    load = staticmethod(lambda mapping_path, base_dir: None)\n",
    )
    rows = '[{"date": "2023-04-01", "site": "A", "species": "wren", "count": ringing.COUNT}]'
    lab.write(
        "gold/lab/code/dataset_01.py",
        f"import ringing, types\ndef harmonize(ctx):\n    return types.SimpleNamespace(harmonized={rows})\n",
    )
    only = "+study.corpus.datasets=[1]"
    with pytest.raises(InputError, match="No module named 'ringing'"):
        lab.study(only)
    assert lab.run(*ONE, only, "+study.python=env").results[0].value() == 1


@pytest.mark.slow
def test_a_study_of_birds_scores_its_own_fields_and_says_no_word_of_soil(tmp_path):
    lab = birds(tmp_path)
    results = lab.run("condition=end-to-end").results
    assert {
        (each.value("layout"), each.value("bundle_valid"), each.value("mapping_valid")) for each in results
    } == {(1, 1, 1)}
    leadline.write_report("study=lab", project=tmp_path)
    told = [stage.trial.task.model_dump_json() for stage in results[0].stages]
    text = " ".join([*told, *(path.read_text() for path in tmp_path.rglob("report.md"))]).lower()
    assert "holds counts of birds" in text and "output equivalence" in text
    assert not [
        word for word in ("soil", "moisture", "sensor", "qc_flag", "time_series", "ess-dive") if word in text
    ]


def test_fold_runs_are_imported_and_scored(tmp_path):
    real_lab(tmp_path)
    folds = shared_data("soil") / "folds"
    for _ in range(2):
        found = by_case(leadline.import_runs(folds, "study=lab", "tracking=off", project=tmp_path))
    assert set(found) == {"d10", "d15"}
    for case, table in (
        ("d10", "fold-08-holdout-10/heldout_harmonized.csv"),
        ("d15", "fold-02-holdout-15-26/heldout_harmonized_dataset_15.csv"),
    ):
        gold = shared_data("soil") / "expert_rebuilt" / f"dataset_{case[1:]}_rebuilt.csv"
        assert found[case].value("row_f1") == leadline.compare_tables(gold, folds / table).row_f1
        assert found[case].grade.scores["executability"].reason == "no program was imported"
        assert (found[case].value("decision"), found[case].cost_usd) == (1, None)
    assert len(list(tmp_path.glob("data/imported/lab/*.zip"))) == 1
    leadline.write_report("study=lab", project=tmp_path)


def test_an_imported_program_is_run_again_and_a_missing_table_is_not_scored(tmp_path):
    lab = birds(tmp_path)
    for dataset in lab.study().corpus.datasets[:2]:
        manifest = {"holdout_identifiers": [dataset.identifier]}
        files = {
            "MANIFEST.json": manifest,
            "curator_bundle.json": dataset.gold.bundle,
            "mapping.json": dataset.gold.entry,
        }
        for name, content in files.items():
            lab.write(f"folds/{dataset.id}/{name}", json.dumps(content))
        for name, code in dataset.gold.program.items() if dataset.index == 0 else ():
            lab.write(f"folds/{dataset.id}/{name}", code)
    found = by_case(leadline.import_runs(tmp_path / "folds", "study=lab", "tracking=off", project=tmp_path))
    assert (found["d00"].value(), found["d00"].value("executability")) == (1, 1)
    assert (found["d01"].value(), found["d01"].value("mapping_f1")) == (None, 1)


@pytest.mark.parametrize("leaked", [RIDGE_A, RIDGE_B])
def test_an_imported_fold_that_saw_its_cluster_is_invalid(tmp_path, leaked):
    lab = synthetic_lab(tmp_path)
    dataset = lab.study().folds["d01"].target
    lab.write("fold/curator_bundle.json", json.dumps(dataset.gold.bundle))
    lab.write("fold/mapping.json", json.dumps(dataset.gold.entry))

    def imported(*exemplars):
        manifest = {"holdout_identifiers": [dataset.identifier], "exemplar_indices": exemplars}
        lab.write("fold/MANIFEST.json", json.dumps(manifest))
        return leadline.import_runs(tmp_path / "fold", "study=lab", "tracking=off", project=tmp_path)

    assert imported(PIT).checks["exemplars_held_out"].passed
    found = imported(PIT, leaked)
    assert not found.valid
    assert f"d01 saw d{leaked:02}" in found.checks["exemplars_held_out"].reason


@pytest.mark.parametrize("gold", ["code/dataset_01.py", "mapping.json", "table"])
@pytest.mark.parametrize("place", ["package", "skill"])
def test_packed_gold_is_refused_in_a_package_or_a_skill(tmp_path, place, gold):
    lab = synthetic_lab(tmp_path)
    study = lab.study()
    dataset = study.folds["d01"].target
    source = dataset.gold.table.path if gold == "table" else tmp_path / "corpus" / gold
    folder = dataset.package.folder if place == "package" else study.materials.harmonizer.folder
    assert folder.is_relative_to(tmp_path)
    (folder / "old.gz").write_bytes(gzip.compress(source.read_bytes()))
    with pytest.raises(InputError, match=r"old\.gz is a copy of"):
        leadline.plan("study=lab", *ONE, project=tmp_path)


def test_a_hidden_file_in_a_package_is_neither_shown_nor_pinned(tmp_path):
    lab = synthetic_lab(tmp_path)
    keys = lab.keys(*ONE)
    for folder in (f"raw/{lab.entries()[RIDGE_A]['dataset_identifier']}", "code"):
        lab.write(f"corpus/{folder}/.env", "KEY=secret")
    assert keys and lab.keys(*ONE) == keys
    lab.study().pin(tmp_path / "pinned")
    assert list(tmp_path.glob("pinned/**/dataset_01.py")) and not list(tmp_path.glob("pinned/**/.env"))


def test_a_curator_is_not_held_to_a_file_that_the_package_lacks(tmp_path):
    lab = synthetic_lab(tmp_path)
    words = ("model=string-matching", "condition=curator", "cases=[d01]")
    before = lab.run(*words).results[0].value("file_recall")
    (path,) = (
        each
        for each in tmp_path.glob("corpus/bundles/*")
        if lab.entries()[1]["dataset_identifier"] in each.read_text()
    )
    bundle = json.loads(path.read_text())
    bundle["data_payload_files"].append({**bundle["data_payload_files"][0], "filename": "lost.csv"})
    path.write_text(json.dumps(bundle))
    assert "lost.csv" in lab.study().folds["d01"].target.gold.labels.files["data_payload_files"]
    assert lab.run(*words).results[0].value("file_recall") == before > 0
