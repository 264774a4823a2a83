import errno
import os
import zipfile

import pytest

from leadline.core.agents import Agent
from leadline.core.cases import Input
from leadline.core.conditions import Mount
from leadline.core.errors import InputError
from leadline.core.hashing import files_under
from leadline.core.plans import first_trials, look_up
from leadline.core.records import Step
from leadline.core.storage.packs import restore_pack, write_pack
from leadline.core.storage.store import Store
from tests.support.toy import Doubler, ToyStudy, evaluate, run_cell, toy_cell, toy_study


def result_files(study):
    return sorted(study.project.store.root.glob("trials/*/*/result.jsonl"))


def test_a_full_disk_stops_the_run_and_keeps_earlier_results(tmp_path, monkeypatch):
    study, cell = toy_study(tmp_path), toy_cell()
    real_fsync = os.fsync

    def fsync(descriptor):
        if len(result_files(study)) == 3:
            raise OSError(errno.ENOSPC, "No space left on device")
        real_fsync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        stopped = run_cell(study, cell, concurrency=1)
    assert stopped.bench.stopped_by.errno == errno.ENOSPC
    assert [each.status for each in look_up(study, cell)] == ["finished"] * 3 + ["missing"] * 2
    assert run_cell(study, cell).progress.done == 2


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) // 2],
        lambda data: b"",
        lambda data: data.replace(b'"answer":"', b'"answer":"1'),
    ],
)
def test_a_damaged_result_is_not_done_and_is_kept(tmp_path, damage):
    study, cell = toy_study(tmp_path), toy_cell()
    run_cell(study, cell)
    path = result_files(study)[0]
    path.write_bytes(broken := damage(path.read_bytes()))
    assert study.project.store.damaged() == [path]
    assert run_cell(study, cell).progress.done == 1
    assert path.with_name("damaged-0001.jsonl").read_bytes() == broken
    assert evaluate(study, cell).complete


def test_a_newer_format_is_refused_and_not_bought_again(tmp_path):
    study, cell = toy_study(tmp_path), toy_cell()
    run_cell(study, cell)
    path = result_files(study)[0]
    path.write_bytes(path.read_bytes().replace(b'"format": 1', b'"format": 2', 1))
    with pytest.raises(InputError, match="Upgrade Leadline"):
        look_up(study, cell)


def test_every_failed_attempt_is_kept_and_tried_again(tmp_path):
    study, cell = toy_study(tmp_path, size=1), toy_cell(Doubler(failing=(1,)))
    assert [run_cell(study, cell).progress.failed for _ in range(2)] == [1, 1]
    assert len(list(study.project.store.root.glob("trials/*/*/error-*.jsonl"))) == 2


class Writer(Agent):
    def run(self, task, workspace):
        (workspace.folder / "kept.txt").write_text(task.prompt)
        (workspace.folder / "other.csv").write_text("")
        (workspace.folder / "link.txt").symlink_to(__file__)
        (workspace.folder / "outside").symlink_to(os.path.dirname(__file__))  # noqa: PTH120
        workspace.record(Step(kind="model", text="half a pair: \ud83d"))
        return "half a pair: \ud83d"


class FileStudy(ToyStudy):
    def cases(self):
        outputs = ("*.txt", "outside/*")
        return [
            each.model_copy(update={"input": Input(prompt=each.id, outputs=outputs)})
            for each in super().cases()
        ]


@pytest.fixture
def written(tmp_path):
    toy = toy_study(tmp_path, size=2)
    study, cell = FileStudy(toy.config, toy.project, toy.sandbox), toy_cell(Writer())
    run_cell(study, cell)
    return study, cell, look_up(study, cell)


def test_outputs_are_kept_without_following_links_and_can_be_mounted(written):
    study, _, results = written
    files = results[0].records[0].outcome.files
    assert list(files) == ["kept.txt"]
    assert (
        study.project.store.mount("next", files, study.project.cache).folder() / "kept.txt"
    ).read_text() == "n1"
    assert not list((study.project.store.root / "work").iterdir())


def test_a_pack_restores_trials_and_files_whole(written, tmp_path):
    study, cell, results = written
    for name in ("one.zip", "two.zip"):
        write_pack(tmp_path / name, cell, results, study.project.store)
    assert (tmp_path / "one.zip").read_bytes() == (tmp_path / "two.zip").read_bytes()
    other = Store(tmp_path / "other")
    assert [restore_pack(tmp_path / "one.zip", "one", other) for _ in range(2)] == [2, 0]
    record = results[1].records[0]
    assert other.result(record.key) == record
    assert other.file(record.outcome.files["kept.txt"]).read_text() == "n2"


def test_a_pack_with_an_edited_key_is_refused(written, tmp_path):
    study, cell, results = written
    write_pack(tmp_path / "good.zip", cell, results, study.project.store)
    with zipfile.ZipFile(tmp_path / "good.zip") as good, zipfile.ZipFile(tmp_path / "bad.zip", "w") as bad:
        for name in good.namelist():
            bad.writestr(name, good.read(name).replace(b'"prompt":"n1"', b'"prompt":"n9"'))
    with pytest.raises(InputError, match="does not match its key"):
        restore_pack(tmp_path / "bad.zip", "bad.zip", Store(tmp_path / "other"))


def test_a_key_holds_what_the_agent_sees_and_nothing_else(tmp_path):
    def key(cell=None, folder=tmp_path, **config):
        return next(first_trials(toy_study(folder, **config), cell or toy_cell())).key

    assert key() == key(factor=3) == key(folder=tmp_path / "moved") == key(toy_cell(model="renamed"))
    changed = [
        key(system="Be brief."),
        key(toy_cell(limits={"turns": 3})),
        key(toy_cell(Doubler(wrong=(9,)))),
    ]
    assert len({key(), *changed}) == 4
    assert "reference" not in Input.model_fields


def test_files_that_change_after_planning_are_not_mounted(tmp_path):
    (tmp_path / "raw").mkdir()
    (tmp_path / "raw" / "a.csv").write_text("1")
    mount = Mount.of_files("raw", files_under(tmp_path / "raw"), tmp_path / "cache")
    (tmp_path / "raw" / "a.csv").write_text("2")
    with pytest.raises(InputError, match="changed after the run was planned"):
        mount.folder()
