import json
import shutil

import pytest

from leadline.core.errors import InputError
from leadline.core.hashing import files_under
from leadline.core.plans import first_trials
from leadline.operations.config.request import Request
from leadline.operations.config.selection import select
from tests.support.harmonization import CORES, NO_MOISTURE, PIT, RIDGE_A, RIDGE_B, real_lab, synthetic_lab
from tests.support.needs import shared_data

TABLE = "datetime_UTC,site_id,depth_m,replicate,water_potential_kPa\n2020-01-01,{},0.1,1,-5\n"


@pytest.fixture
def lab(tmp_path):
    return synthetic_lab(tmp_path)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """The original mapping and fold file, over stand-ins for the packages and tables."""
    lab = real_lab(tmp_path_factory.mktemp("original"), raw="raw", tables="tables", datasets=None, registry=0)
    for entry in json.loads(shared_data("soil/gold/sm_data_harmonization_mapping.json").read_text()):
        index = entry["index"]
        lab.write(f"raw/{entry['dataset_identifier']}/data.csv", f"column_{index}\n1\n")
        lab.write(f"tables/dataset_{index:02}.csv", TABLE.format("shared" if index in (9, 26) else index))
    return lab


def test_the_original_fold_files_leak_is_refused(original):
    with pytest.raises(InputError, match=r"Fold 11 of .*cv_folds.yaml must hold out \[23\]") as refusal:
        original.study()
    assert str(refusal.value).count("\n") == 1
    assert [case.id for case in original.study("cases=[d07,d24]").cases()] == ["d07", "d24"]


def test_the_original_clusters_give_19_folds_in_13_clusters(original):
    study = original.study("+study.corpus.listed_pools=false")
    folds = {fold.target.index: fold for fold in study.folds.values() if fold.target.included}
    assert (len(folds), len({fold.cluster for fold in folds.values()}), len(study.folds)) == (19, 13, 27)
    assert [len(folds[index].pool) for index in (1, 15, 7, 23)] == [13, 17, 18, 18]
    shown = [entry and entry["index"] for entry in json.loads(folds[9].exemplars["mapping.json"])]
    assert shown == [index if index in folds and index != 9 else None for index in range(28)]
    assert [warning[:11] for warning in study.shared_sites] == ["d09 and d26"]


def test_nothing_of_a_held_out_cluster_is_mounted(lab):
    selection = select(lab.project, Request.parse(["study=lab", "model=string-matching", "cases=[d01]"]))
    sibling, code = lab.entries()[RIDGE_B]["dataset_identifier"], lab.root / "corpus/code"
    secrets = [sibling, *((code / f"dataset_{index:02}.py").read_text() for index in (RIDGE_A, RIDGE_B))]
    for cell in selection.cells:
        (trial,) = first_trials(selection.study, cell)
        mounts = {mount.name: files_under(mount.folder()) for mount in trial.condition.mounts}
        seen = "\n".join(
            f"{name}\n{path.read_text()}" for files in mounts.values() for name, path in files.items()
        )
        assert not any(secret in seen + trial.task.model_dump_json() for secret in secrets)
        assert (code / f"dataset_{PIT}.py").read_text() in seen
        assert ("bundle" in mounts) == (cell.condition == "harmonizer")


def test_the_gold_bundle_does_not_point_to_a_hidden_exemplar(lab):
    lab.shell.edit("corpus/bundles/dataset_01.json", '"index": 24', f'"index": {RIDGE_B}')
    (result,) = lab.run("model=oracle", "condition=curator", "cases=[d01]").results
    assert "similar_dataset_reference" not in result.trial.task.solution["bundle.json"]
    assert result.value("exemplar_match") is None


def test_the_control_has_no_exemplars(lab):
    (result,) = lab.run("model=string-matching", "condition=no-exemplars", "cases=[d15]").results
    assert not any(
        mount.name == "exemplars" for each in result.stages for mount in each.trial.condition.mounts
    )
    assert (result.grade.details["similarity"], result.value("code_runs")) == (0, 1)


@pytest.mark.parametrize("file", ["corpus/code/common.py", "skills/soil-harmonizer/references/mapping.json"])
def test_a_text_that_names_a_held_out_dataset_is_refused(lab, file):
    identifier = lab.entries()[PIT]["dataset_identifier"]
    lab.write(file, f"{(lab.root / file).read_text()}\n# For {identifier}, subtract an hour.\n")
    with pytest.raises(InputError, match=f"names {identifier}, which is held out"):
        lab.study()


def test_versions_of_one_doi_must_share_a_cluster(lab):
    entries = lab.entries()
    entries[CORES]["doi"] = f"https://doi.org/{entries[PIT]['doi'][4:].lower()}"
    lab.write("corpus/mapping.json", json.dumps(entries))
    with pytest.raises(InputError, match="d15 and d22 are versions of"):
        lab.study()


def test_a_copied_payload_must_share_a_cluster(lab):
    pit, cores = (
        lab.root / "corpus/raw" / lab.entries()[index]["dataset_identifier"] for index in (PIT, CORES)
    )
    shutil.copy(pit / "merged_readings.csv", cores / "copy.csv")
    with pytest.raises(InputError, match="d15 and d22 hold the same payload file"):
        lab.study()


@pytest.mark.parametrize(
    ("clusters", "message"),
    [
        ("{a: {datasets: [1, 2, 15]}}", "no cluster for dataset 22"),
        ("{a: {datasets: [1, 2, 15]}, b: {datasets: [15, 22]}}", "dataset 15 in two clusters"),
        ("{a: {datasets: all}}", "datasets"),
    ],
)
def test_a_bad_fold_file_is_refused(lab, clusters, message):
    lab.write("corpus/cv_folds.yaml", f"clusters: {clusters}")
    with pytest.raises(InputError, match=message):
        lab.study()


@pytest.mark.parametrize(
    ("source", "copy", "message"),
    [
        ("code", "skills/soil-harmonizer/references/example.md", "holds the gold code dataset_15.py"),
        ("table", "skills/soil-curator/assets/example.csv", "is the gold table of d15"),
        ("table", "corpus/raw/{}/finished.csv", "is the gold table of d15"),
    ],
)
def test_a_copy_of_held_out_gold_is_refused(lab, source, copy, message):
    target = lab.study().folds["d15"].target
    text = {"code": target.gold.program["dataset_15.py"], "table": target.gold.table.path.read_text()}[source]
    lab.write(copy.format(target.identifier), text)
    with pytest.raises(InputError, match=message):
        lab.study()


def test_a_skill_may_not_name_a_dataset_that_is_to_be_excluded(lab):
    identifier = lab.entries()[NO_MOISTURE]["dataset_identifier"]
    lab.write("skills/soil-curator/references/notes.md", f"Exclude {identifier}.")
    with pytest.raises(InputError, match=f"names {identifier}"):
        lab.study()


@pytest.mark.parametrize("listed", ["corpus", "corpus/code/dataset_15.py"])
def test_a_command_may_not_list_the_gold_among_its_files(lab, listed):
    command = {"_target_": "leadline.agents.command.CommandAgent", "command": ["true"]}
    lab.model("mine", **command, source=[str(lab.root / listed)])
    lab.model("fair", **command, source=[str(lab.root / "skills")])
    with pytest.raises(InputError, match="could read the gold"):
        lab.keys("model=mine")
    assert lab.keys("model=fair")


def test_an_entry_that_no_fold_shows_buys_no_trial(lab):
    before, entries = lab.keys("model=string-matching"), lab.entries()
    new = entries[NO_MOISTURE] | {"index": len(entries), "dataset_identifier": "another-package"}
    lab.write("corpus/mapping.json", json.dumps([*entries, new]))
    assert lab.keys("model=string-matching") == before


@pytest.mark.slow
def test_only_a_schemas_description_of_the_target_is_in_the_keys(lab):
    before, (case, *_) = lab.keys("model=string-matching"), lab.study().cases()
    scoring = {
        "relative: 1.0e-6": "relative: 0.01",
        "5.0e-5": "1.0e-3",
        "-999999]": "-88]",
        "bmelt": "bstack",
    }
    for old, new in scoring.items():
        lab.shell.edit("gold/soil/schema.yaml", old, new)
    assert lab.keys("model=string-matching") == before
    assert lab.study().cases()[0].marking != case.marking
    lab.shell.edit("gold/soil/schema.yaml", "Metres below the surface", "Metres above the surface")
    assert set(lab.keys("model=string-matching")).isdisjoint(before)
