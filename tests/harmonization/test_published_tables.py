"""Synthetic Darwin Core checklists: a study of published tables alone, and a curator that retrieves."""

import gzip
import json
import shutil

import pytest

import leadline
from leadline.core.errors import InputError
from tests.support.harmonization import by_case, empty_lab, synthetic_lab, writing
from tests.support.needs import program
from tests.support.scripted import ScriptedServer, in_turn, use

TYPES = {"scientificName": "text", "eventDate": "timestamp", "cover": "number"}
WEIGHTS = {
    "version": "1",
    "pass_marks": {"output_equivalence": 0.95},
    "curator": {"decision": 0.5, "file_f1": 0.5},
    "output_equivalence": {"cell_agreement": 0.5, "row_f1": 0.5},
    "harmonizer": dict.fromkeys(["output_equivalence", "mapping_f1", "mapping_valid", "documentation"], 0.2)
    | {"vocabulary": 0.1, "schema_conformance": 0.1},
    "end_to_end": {"correct": 0.5, "harmonizer_composite": 0.5},
}
# The two meadows are one cluster. The region's list repeats a row of each.
SPECIES = {
    "meadow-north": ["Poa annua", "Briza media"],
    "meadow-south": ["Carex flacca", "Holcus lanatus"],
    "whole-region": ["Poa annua", "Carex flacca", "Abies alba " + "Mill. " * 20 + "1768"],
}
READ = 'import pandas as pd\nt = pd.read_csv("/data/raw/meadow-north/list.csv", sep=";"{})\n'
WRITE = f't.columns = {list(TYPES)}\nt.to_csv("harmonized.csv", index=False)'
RIGHT = READ.format(', decimal=",", parse_dates=["Datum"], dayfirst=True') + WRITE
BUNDLE = {"bundle.json": json.dumps({"package_id": "meadow-north", "curator_decision": "INCLUDE"})}
FIRST = ("model=scripted", "cases=[d00]")


@pytest.fixture
def server():
    with ScriptedServer() as server:
        yield server


@pytest.fixture
def lab(tmp_path, server):
    program("bwrap")
    lab = empty_lab(tmp_path)
    for name, species in SPECIES.items():
        rows = "".join(f"{each};31.05.2024;7,5\n" for each in species)
        lab.write(f"raw/{name}/list.csv", f"Art;Datum;Deckung\n{rows}")
        lab.write(f"tables/{name}.txt", "\t".join(TYPES) + "\n" + rows.replace(";", "\t"))
    lab.write("raw/rain-gauge/rain.csv", "day,mm\n2024-05-31,3\n")
    columns = {name: {"type": kind} for name, kind in TYPES.items()}
    schema = {"version": 1, "key": ["scientificName"], "columns": columns, "curation": {}}
    lab.write("schema.yaml", json.dumps(schema | {"mapping": {"categories": {"cover": "cover"}}}))
    lab.write("weights.yaml", WEIGHTS)
    lab.write("folds.yaml", {"clusters": {"meadow": {"datasets": [0, 1]}, "independent": {"datasets": [2]}}})
    corpus = {"packages": [*SPECIES, "rain-gauge"], "excluded": {"rain-gauge": "It lists no taxa."}}
    corpus |= {"raw": "raw", "tables": "tables", "folds": "folds.yaml"}
    lab.served_by(server)
    return lab.configure(corpus, target="schema.yaml", weights="weights.yaml")


def test_the_oracle_hands_in_tables_that_were_published_in_other_forms(lab):
    found = by_case(lab.run("model=oracle", "condition=from-identifier"))
    assert set(found) == {"d00", "d01", "d02"}
    for result in found.values():
        assert [result.value(name) for name in ("table_equal", "end_to_end_composite", "flagged")] == [
            1,
            1,
            0,
        ]


@pytest.mark.parametrize(
    ("code", "success"), [(RIGHT, 1), (READ.format("") + WRITE, 0)], ids=["right", "renames"]
)
@pytest.mark.slow
def test_only_the_table_is_scored(lab, server, code, success):
    server.script = writing({"harmonize.py": code})
    (result,) = lab.run(*FIRST, "condition=harmonizer").results
    assert "mapping.json in" not in server.requests[0].prompt
    assert (result.value(), result.value("harmonizer_composite") == 1) == (success, success)
    about_mapping = ("mapping_f1", "mapping_exact", "mapping_valid", "documentation", "vocabulary")
    assert {result.grade.scores[name].reason for name in about_mapping} == {"the gold has no change-mapping"}
    assert [mount.name for mount in result.stages[-1].trial.condition.mounts] == ["raw"]


def test_exemplars_show_rows_but_none_of_the_fold_s_cluster(lab, server):
    folds = lab.study().folds
    row = f"{SPECIES['whole-region'][2]},2024-05-31T00:00:00Z,7.5\n"
    assert folds["d00"].exemplar_rows == {"dataset_02.csv": f"scientificName,eventDate,cover\n{row}"}
    assert "Briza media" in folds["d02"].exemplars["dataset_00.csv"]
    assert "Poa annua" not in str(folds["d02"].exemplars)
    lab.run(*FIRST, "condition=single-call")
    assert row.strip() in server.requests[0].prompt
    assert "Carex" not in server.requests[0].prompt


def test_a_fold_keeps_its_key_while_other_packages_are_missing(lab):
    keys = lab.keys(*FIRST, "condition=harmonizer")
    for name in ("meadow-south", "whole-region"):
        shutil.rmtree(lab.folder / "raw" / name)
    assert keys and lab.keys(*FIRST, "condition=harmonizer") == keys


def test_a_reference_of_phase_b_needs_no_rules_and_changes_no_key(lab):
    lab.write("raw/new-meadow/list.csv", "Art\nBriza media\n")
    lab.configure(phase="B", blind={"packages": ["new-meadow"]})
    keys = lab.keys("model=scripted", "condition=end-to-end")
    lab.write("gold/lab/blind/new-meadow/mapping.json", json.dumps({"harmonization_mappings": None}))
    shutil.copy(
        lab.folder / "tables/meadow-north.txt", lab.folder / "gold/lab/blind/new-meadow/harmonized.csv"
    )
    assert lab.study().folds["new-meadow"].target.included
    assert keys and lab.keys("model=scripted", "condition=end-to-end") == keys


@pytest.mark.parametrize("table", ["meadow-north", "meadow-south"])
@pytest.mark.parametrize("condition", ["harmonizer", "from-identifier"])
def test_a_table_of_the_cluster_inside_the_package_is_refused(lab, table, condition):
    content = (lab.folder / "tables" / f"{table}.txt").read_bytes()
    (lab.folder / "raw/meadow-north/dwca.gz").write_bytes(gzip.compress(content))
    with pytest.raises(InputError, match=r"dwca\.gz is a copy of"):
        lab.plan(*FIRST, f"condition={condition}")


@pytest.mark.parametrize(
    ("corpus", "message"),
    [
        ({"mapping": "mapping.json"}, "either `mapping` or `packages`"),
        ({"packages": ["rain-gauge", "rain-gauge"]}, "lists rain-gauge twice"),
        ({"excluded": {"rain": "No taxa."}}, "not under `packages`"),
        ({"excluded": {}}, "Dataset 3 is included, but has no gold"),
    ],
)
def test_an_unclear_list_of_packages_is_refused(lab, corpus, message):
    with pytest.raises(InputError, match=message):
        lab.configure(corpus).study()


@pytest.mark.slow
def test_a_curator_retrieves_its_package_and_no_other(lab, server):
    others = ("meadow-south", "../tables", "meadow-north/../meadow-south", "")
    curator = in_turn(
        use("bash", command="find /data/raw /workspace -type f"),
        *(use("retrieve", identifier=name) for name in (*others, "meadow-north")),
        use("bash", command="find /data/raw /workspace -type f | xargs cat"),
        use("bash", command=f"echo '{BUNDLE['bundle.json']}' > bundle.json"),
        "Done.",
    )
    harmonizer = writing({"harmonize.py": RIGHT})
    server.script = lambda request: (curator if "retrieve" in request.tools else harmonizer)(request)
    (result,) = lab.run(*FIRST, "condition=from-identifier").results
    before, *refused, listing, after, _ = (
        s for s in result.records[0].outcome.transcript if s.kind == "tool"
    )
    assert (before.text, [step.failed for step in refused]) == ("", [True] * len(others))
    assert listing.text == "/workspace/raw/meadow-north/list.csv"
    assert after.text == (lab.folder / "raw/meadow-north/list.csv").read_text()
    assert (result.value(), result.value("flagged")) == (1, 0)

    server.script = lambda request: (curator if request.prompt.startswith("Curate") else harmonizer)(request)
    (mounted,) = lab.run(*FIRST, "condition=end-to-end").results
    assert mounted.trial.key != result.trial.key
    assert mounted.answering_trial.key == result.answering_trial.key, "one bundle, so one harmonizer trial"


def test_the_retrieved_content_is_in_the_key(lab):
    words = (*FIRST, "condition=from-identifier")
    keys = lab.keys(*words)
    lab.write("raw/meadow-south/notes.txt", "Mown in June.")
    assert lab.keys(*words) == keys
    lab.write("raw/meadow-north/notes.txt", "Mown in June.")
    assert lab.keys(*words) != keys


@pytest.mark.slow
def test_a_package_is_retrieved_by_its_doi_from_the_pinned_copy(tmp_path, server):
    program("bwrap")
    lab = synthetic_lab(tmp_path)
    lab.served_by(server)
    study, words = lab.study(), ("condition=from-identifier", "cases=[d01]")
    dataset, keys = study.folds["d01"].target, lab.keys("model=scripted", *words)
    names = [f"/workspace/raw/{name}" for name in sorted(dataset.package.shown)]
    study.pin(lab.project.pinned("lab"))
    shutil.rmtree(tmp_path / "corpus")
    url = dataset.doi.replace("doi:", "https://doi.org/")
    look = use("bash", command="find /workspace -type f | LC_ALL=C sort; ls /data/raw")
    server.script = in_turn(use("retrieve", identifier=url), look, "Done.")
    (result,) = lab.run("model=scripted", *words).results
    assert [result.trial.key] == keys
    seen = server.requests[-1].tool_results[-1].splitlines()
    assert seen[: len(names)] == names
    assert {name.removesuffix(".json") for name in seen[len(names) :]} == {study.corpus.registry.identifier}
    floors = [
        lab.run("model=string-matching", *each).results[0]
        for each in (words, ("condition=end-to-end", words[1]))
    ]
    assert floors[0].value("output_equivalence") == floors[1].value("output_equivalence") > 0
    leadline.write_report("study=lab", project=tmp_path)
