"""`leadline new`, and each study that it makes through the pipeline."""

import json
import shutil

import pytest
from sklearn.datasets import load_diabetes

import leadline
from leadline.core.errors import InputError
from tests.support.projects import Shell, plain_project

KINDS = ("readiness", "harmonization", "holdout", "defects", "custom")


@pytest.mark.parametrize("kind", KINDS)
def test_a_new_study_names_files_that_exist_and_is_planned(tmp_path, kind):
    plain_project(tmp_path)
    for file in (*tmp_path.glob("conf/model/*"), *tmp_path.glob("conf/condition/*")):
        file.unlink()
    made = leadline.new_study(kind, "Field_work-2", project=tmp_path)
    assert all((tmp_path / file).exists() for file in made.to_replace)
    assert leadline.plan("study=Field_work-2", project=tmp_path)
    with pytest.raises(InputError, match="exists"):
        leadline.new_study(kind, "Field_work-2", project=tmp_path)


@pytest.mark.parametrize(("kind", "name"), [("quiz", "a"), ("custom", "../a"), ("custom", "no")])
def test_a_bad_kind_or_name_writes_nothing(tmp_path, kind, name):
    plain_project(tmp_path)
    before = set(tmp_path.rglob("*"))
    with pytest.raises(InputError, match=f"{kind}|{name}"):
        leadline.new_study(kind, name, project=tmp_path)
    assert set(tmp_path.rglob("*")) == before


def test_a_missing_gold_folder_gets_its_cure(tmp_path):
    plain_project(tmp_path)
    leadline.new_study("defects", "lab", project=tmp_path)
    shutil.rmtree(tmp_path / "gold" / "lab")
    with pytest.raises(InputError, match=r"no such folder.*leadline new defects"):
        leadline.plan("study=lab", project=tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_a_new_study_goes_through_the_pipeline(tmp_path, kind):
    root = leadline.init(tmp_path / "project")
    (root / "params.yaml").write_text("studies: {}\n")
    shell = Shell(root)
    shell.leadline("new", kind, "lab")
    if kind == "holdout":  # The diabetes data of Efron and others, as scikit-learn ships it.
        load_diabetes(as_frame=True, scaled=False).frame.to_csv(root / "gold/lab/plots.csv", index=False)
        shell.edit("gold/lab/spec.yaml", "label: yield_t_ha\n  group: farm", "label: target\n  group: age")
        shell.edit("gold/lab/spec.yaml", "public_seed: 1\n", "")
    shell.run("dvc", "repro")
    shell.run("git", "add", "--all")
    shell.run("git", "-c", "user.name=A", "-c", "user.email=a@localhost", "commit", "-m", "Add a study")
    shell.leadline("gate", "--accept", "study=lab")
    shell.leadline("gate", "study=lab")
    assert json.loads(shell.leadline("history", "study=lab", "--json").stdout)["points"]
    assert "verdict" in shell.leadline("compare", "HEAD", "HEAD", "study=lab", "--json").stdout
    assert (root / "reports" / "lab" / "index.html").is_file()
