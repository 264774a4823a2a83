import dataclasses
import json
import tarfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leadline.core.errors import InputError
from leadline.core.evaluations import Evaluation
from leadline.core.results import Stage
from leadline.tracking.archives import export_archive
from tests.support.small_study import question, write_questions
from tests.support.toy import Doubler, evaluate, run_cell, toy_cell, toy_study


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def members(path):
    with tarfile.open(path) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar}


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    study, cell = toy_study(tmp_path_factory.mktemp("toy")), toy_cell(Doubler(failing=(5,)))
    run_cell(study, cell)
    return evaluate(study, cell, toy_cell(model="never-run", agent=Doubler(wrong=(1,))))


def with_files(stage, files):
    outcome = stage.record.outcome.model_copy(update={"files": files})
    return Stage(stage.trial, stage.record.model_copy(update={"outcome": outcome}))


def with_stages(toy, *stages):
    return Evaluation(toy.study, [dataclasses.replace(toy.results[0], stages=stages)])


def renamed(result, case, model):
    trial = dataclasses.replace(result.trial, case=result.case.model_copy(update={"id": case}))
    contestant = result.cell.contestant.model_copy(update={"model": model})
    cell = dataclasses.replace(result.cell, contestant=contestant, condition=model)
    return dataclasses.replace(result, cell=cell, stages=(Stage(trial, result.records[0]),))


@pytest.mark.slow
def test_the_command_writes_code_transcript_and_result_and_hides_held_out_cases(small):
    write_questions(Path("gold/main/questions.yml"), [question(1), question(2, held_out=True)])
    assert "leadline run" in small("export", "archive", "--out", "runs", expect=1)
    small("run", "repeats=2", "tracking=off")
    assert small("export", "archive", "--out", "runs", "--json") == {"path": "runs", "trials": 2}

    files = contents(Path("runs"))
    places = [f"oracle_default/release/Q1_r{repeat}" for repeat in (1, 2)]
    names = ("code.md", "transcript.jsonl", "result.json")
    assert set(files) == {"archive.json", *(f"{place}/{name}" for place in places for name in names)}
    code, transcript, result = (files[f"{places[1]}/{name}"].decode() for name in names)
    assert question(1)["sql"] in code
    assert [json.loads(line).get("tool") for line in transcript.splitlines()][:2] == [None, "sql"]
    archived, rows = json.loads(result)["result"], small("results", "cases=[Q1]", "--json")
    assert "correct" in archived and any(archived.items() <= row.items() for row in rows)
    assert json.loads(files["archive.json"])["held_out_left_out"] == 2
    assert not any(b"'s2'" in content or b"at s2" in content for content in files.values())

    small("export", "archive", "--held-out", "repeats=1", "--out", "all.tar.gz")
    folders = {Path(name).parent.name for name in members("all.tar.gz")}
    assert folders == {"", "Q1_r1", "Q2_r1"}

    for source in ("runs", places[0].replace("oracle", "runs/oracle")):
        assert "dvc pull" in small("import", source, "study=main", expect=2)
    assert "Unpack it" in small("import", "all.tar.gz", "study=main", expect=2)


def test_a_tar_file_equals_the_folder_and_is_reproducible(toy, tmp_path):
    (tmp_path / "empty").mkdir()
    assert [export_archive(toy, tmp_path / name) for name in ("a.tar.gz", "b/c.tgz", "empty")] == [5, 5, 5]
    assert (tmp_path / "a.tar.gz").read_bytes() == (tmp_path / "b/c.tgz").read_bytes()
    files = members(tmp_path / "a.tar.gz")
    assert files == contents(tmp_path / "empty")
    failed = json.loads(files["doubler_default/plain/n5_r1/result.json"])
    assert (failed["result"]["status"], failed["result"]["correct"]) == ("error", None)


def test_output_files_and_follow_up_trials_are_kept(toy, tmp_path):
    (tmp_path / "output").write_bytes(b"\xff\x00")
    digest = toy.study.project.store.keep_file(tmp_path / "output")
    first, second = (result.stages[0] for result in toy.results[:2])
    later = Stage(dataclasses.replace(second.trial, stage="check"), second.record)
    stages = with_files(first, {"code.md": digest}), with_files(later, {"model/a.bin": digest})
    export_archive(with_stages(toy, *stages), tmp_path / "out")

    files = contents(tmp_path / "out/doubler_default/plain/n1_r1")
    assert files["files/code.md"] == files["2-check/files/model/a.bin"] == b"\xff\x00" != files["code.md"]
    assert json.loads(files["2-check/result.json"])["key"] == second.record.key


NAMES = st.sampled_from(["..", ".", "../up", "/root", "a/b", "a-b", "A-B", "a-b~2", "é" * 300]) | st.text()


@settings(max_examples=30)
@given(st.lists(st.tuples(NAMES, NAMES), min_size=1, max_size=4, unique=True))
def test_any_ids_stay_inside_and_apart(toy, tmp_path_factory, names):
    folder = tmp_path_factory.mktemp("ids")
    results = [renamed(toy.results[0], *pair) for pair in names]
    export_archive(Evaluation(toy.study, results), folder / "out")
    rows = {path: json.loads(path.read_bytes())["result"] for path in folder.glob("out/*/*/*/result.json")}
    assert sorted((row["case"], row["model"]) for row in rows.values()) == sorted(names)
    assert len({str(path).casefold() for path in rows}) == len(names)
    assert len(contents(folder)) == 1 + 3 * len(names)


@pytest.mark.parametrize("out", ["out", "out.tar.gz"])
@pytest.mark.parametrize("name", ["../../../../../up", "..\\up", "{}/up", "."])
def test_an_output_name_that_leaves_its_folder_is_refused(toy, tmp_path, name, out):
    stage = with_files(toy.results[0].stages[0], {name.format(tmp_path): "0" * 64})
    with pytest.raises(InputError, match="outside its folder"):
        export_archive(with_stages(toy, stage), tmp_path / out)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("out", "cause"),
    [
        (".", "not an empty folder"),
        ("mine", "not an empty"),
        ("mine/a.tgz", "Cannot write"),
        ("a.zip", "tar.gz"),
    ],
)
def test_a_bad_destination_is_refused_and_left_alone(toy, tmp_path, out, cause):
    (tmp_path / "mine").write_text("kept")
    with pytest.raises(InputError, match=cause):
        export_archive(toy, tmp_path / out)
    assert contents(tmp_path) == {"mine": b"kept"}
