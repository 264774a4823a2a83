"""`leadline upgrade` on old projects, with the edits that users make to them."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

import leadline
from leadline.core.hashing import hash_json
from leadline.core.storage.project import Project
from leadline.data.releases.local_releases import LocalRelease
from leadline.data.releases.opening import source_hashes
from leadline.operations.config.request import Request
from leadline.operations.config.selection import open_study
from leadline.operations.upgrade import migrations
from leadline.operations.upgrade.cached_readings import READER_CODE
from leadline.studies.readiness.release_tables import ReleaseTables, files_at
from tests.support.file_server import serve_folder
from tests.support.lab import QuickShell
from tests.support.needs import REPOSITORY
from tests.support.speed import quick_only

HERE = Path(__file__).parent
MANIFEST = "data/releases/main/v1.json"
OWN_STAGES = """
  # Ours, and slow.
  check:
      cmd: python  check.py   # Two spaces.
      deps:
      - 'metrics'
"""


def copy_of(original, tmp_path):
    return QuickShell(shutil.copytree(original, tmp_path / "a copy"))


@pytest.fixture
def small(tmp_path):
    """One readiness study with eight paid trials, run with the first reader, and the first pipeline."""
    project = copy_of(HERE.parent / "fixtures" / "format-1", tmp_path)
    shutil.copy(HERE / "project" / "dvc.yaml", project.folder)
    return project


def files(project):
    paths = (path for path in project.folder.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in paths if ".leadline" not in path.parts}


def changed(project):
    return [each.file for each in leadline.upgrade(project=project.folder).changes]


def said_of_v1(project):
    return {each.file: each.change for each in leadline.upgrade(project=project.folder).changes}[MANIFEST]


def to_run(project):
    return leadline.plan(project=project.folder).run


def stages(folder):
    return yaml.safe_load((folder / "dvc.yaml").read_text())["stages"]


@pytest.mark.parametrize("release", [HERE, HERE / "c4e19ba"], ids=["2768e47", "c4e19ba"])
def test_an_old_project_is_told_once_and_every_change_is_named(release, tmp_path):
    project = copy_of(release / "project", tmp_path)
    with pytest.raises(leadline.InputError, match=r"^[^\n]*Run `leadline upgrade`[^\n]*$"):
        to_run(project)
    before, named = files(project), changed(project)
    after = files(project)
    assert {project.folder / name for name in named} == {
        path for path in after if after[path] != before.get(path)
    }
    assert stages(project.folder) == stages(REPOSITORY)
    assert changed(project) == [] and files(project) == after


def test_the_shipped_project_needs_nothing(tmp_path):
    for name in ("conf", "gold"):
        shutil.copytree(REPOSITORY / name, tmp_path / name)
    for name in ("dvc.yaml", "params.yaml"):
        shutil.copy(REPOSITORY / name, tmp_path)
    assert QuickShell(tmp_path).json("upgrade") == {"changes": []}


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_own_stages_comments_and_additions_stay(small, line_end):
    small.edit("dvc.yaml", "\n  run:\n", f"{OWN_STAGES}\n  run:\n")
    small.edit("dvc.yaml", "stage pin ${key}\n", 'stage pin ${key}  # Ask Ana.\n      deps: ["in/${key}"]\n')
    small.edit("dvc.yaml", "stage score ${key}\n      deps: [", "stage score ${key}\n      deps: [mine.py, ")
    small.edit("dvc.yaml", "cmd: leadline stage run", "cmd: uv run leadline stage run")
    path = small.folder / "dvc.yaml"
    path.write_text(path.read_text() + "# The end.\nplots: [mine.csv]\n", newline=line_end)
    changed(small)
    text, found, shipped = path.read_bytes().decode(), stages(small.folder), stages(REPOSITORY)
    for kept in (OWN_STAGES, "# Ask Ana.\n", "# The end.\nplots: [mine.csv]\n"):
        assert kept.replace("\n", line_end) in text
    assert found["plan"] == shipped["plan"] | {"deps": ["in/main"]}
    assert found["report"]["do"]["deps"] == [*shipped["report"]["do"]["deps"], "mine.py"]
    assert found["run"]["do"]["cmd"] == "uv run leadline stage run ${key}"
    assert found["leadline-check"] == shipped["check"] and len(found) == 5


def test_a_stage_that_cannot_be_rewritten_is_named_and_left(small):
    small.edit("dvc.yaml", "  score:", "  marks:")
    before = files(small)
    with pytest.raises(leadline.InputError, match="The stage `marks`"):
        changed(small)
    assert files(small).items() >= before.items()


def test_the_lock_keeps_the_paid_trials_and_own_stages(small):
    names = ["code", "pin@main", "plan@main", "run@main", "score@main", "mine", "export"]
    locked = {name: {"cmd": name, "outs": [{"path": name}]} for name in names}
    (small.folder / "dvc.lock").write_text(yaml.safe_dump({"schema": "2.0", "stages": locked}))
    assert "dvc.lock" in changed(small)
    kept = yaml.safe_load((small.folder / "dvc.lock").read_text())["stages"]
    assert kept == {name: locked[name] for name in ("run@main", "mine")}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("studies:\n  main:\n    reader: 2\n    repeats: 1\n", "studies:\n  main:\n    repeats: 1\n"),
        ("studies:\n  main:\n    reader: 2  # Why\n", "studies:\n  main:\n    {}  # Why\n"),
        ("studies: {main: {reader: 2, repeats: 1}}", "studies: {main: {repeats: 1}}"),
        ("studies: {main: {repeats: 1, reader: 1}}", "studies: {main: {repeats: 1, }}"),
    ],
)
def test_the_reader_key_is_dropped_and_then_refused(small, old, new):
    params, study = small.folder / "params.yaml", small.folder / "conf/study/main.yaml"
    params.write_text(old)
    study.write_text("reader: 2  # Ours\n" + (text := study.read_text()))
    own = small.folder / "conf/study/own.yaml"
    own.write_text("_target_: mine.Mine\nreader: 2\n")
    assert "conf/study/own.yaml" not in changed(small)
    assert (params.read_text(), study.read_text(), to_run(small)) == (new, "# Ours\n" + text, 0)
    with pytest.raises(leadline.InputError, match="reader"):
        leadline.plan("+study.reader=2", project=small.folder)


DESCRIBED = {"resources": [{"path": "tows.csv", "description": "Tows", "schema": {"fields": []}}]}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("README.md", "Tows."),
        pytest.param("old/tows.csv", "a,b\n1,2\n", marks=pytest.mark.slow),
        pytest.param("spaced.dat", "a  b\n1  2\n3  4\n", marks=pytest.mark.slow),
        ("datapackage.json", json.dumps(DESCRIBED)),
    ],
)
def test_trials_stay_in_use_on_a_release_that_is_now_read_otherwise(small, name, text):
    (path := small.folder / "v1" / name).parent.mkdir(exist_ok=True)
    path.write_text(text)
    assert "v1 is now read otherwise" in said_of_v1(small)
    assert (to_run(small), changed(small), path.read_text()) == (0, [], text)
    small.leadline("run", "tracking=off")


def test_a_kept_release_outlasts_its_source_and_the_cache(small):
    assert said_of_v1(small) == "kept release v1"
    shutil.rmtree(small.folder / "v1")
    shutil.rmtree(small.folder / ".leadline/cache")
    assert to_run(small) == 0


def pin(project):
    """As the stage `pin` did."""
    shutil.copytree(project.folder / "v1", project.folder / "data/pinned/main/releases/v1")
    (origins := project.folder / "data/pinned/main/origins/releases").mkdir(parents=True)
    (origins / "v1").write_text("v1")


def cache(project):
    """As an earlier Leadline did."""
    read = LocalRelease("v1", project.folder / "v1", project.folder / ".leadline/cache")
    read.build(read.memo.with_name(f"{read.digest}.duckdb"))
    return read


@pytest.mark.parametrize("leave_copy", [pin, cache])
def test_a_release_whose_source_was_overwritten_is_kept_from_a_copy(small, leave_copy):
    leave_copy(small)
    small.edit("v1/tows.csv", "s2", "s9")
    assert "v1 no longer matches" in said_of_v1(small)
    assert (to_run(small), changed(small)) == (0, [])
    assert "--replace" in small.leadline("run", "tracking=off", expect=2).stderr


def test_a_reading_that_an_earlier_reader_cached_is_kept_with_its_unchanged_source(small):
    """The cached reading stands for one that took nothing of the second table."""
    old = cache(small)
    (small.folder / "v1/more.csv").write_text("a,b\n1,2\n")
    hashes = source_hashes(str(small.folder / "v1"), old.cache)
    old.memo.rename(old.memo.with_stem(hash_json([hashes, [], 2, False, READER_CODE.read_text().split()])))
    assert "v1 is now read otherwise" in said_of_v1(small)
    assert to_run(small) == 0
    small.leadline("run", "tracking=off")


def test_other_data_is_not_kept_under_the_name_of_a_release_with_trials(small, caplog):
    small.edit("v1/tows.csv", "s2", "s9")
    assert MANIFEST not in changed(small) and "run on other data than v1 now gives" in caplog.text
    small.edit("v1/tows.csv", "s9", "s2")
    assert (changed(small), to_run(small)) == ([MANIFEST], 0)


@pytest.mark.parametrize("source", ["v1", "other"])
def test_only_a_replacement_files_other_data_under_the_name_of_a_release_with_trials(small, source):
    small.edit("v1/tows.csv", "12.5", "13.5")
    changed(small)
    study = open_study(project := Project.find(small.folder), Request())
    for use in (
        lambda: leadline.run("tracking=off", project=small.folder),
        lambda: study.pin(project.pinned("main")),
    ):
        with pytest.raises(leadline.InputError, match=r"run on other data .* release add v1 v1 --replace"):
            use()
    assert not (small.folder / MANIFEST).exists()

    shutil.copytree(small.folder / "v1", small.folder / "other")
    small.edit("other/tows.csv", "13.5", "14.5")
    leadline.add_release("v1", small.folder / source, replace=True, project=small.folder)
    assert [path.name for path in small.folder.glob("data/releases/main/*")] == ["v1.json"]
    assert to_run(small) > 0


def test_a_url_with_trials_is_kept_only_as_they_saw_it(small):
    with files_at(small.folder / "v1") as read:
        record = ReleaseTables.of(read).croissant()
    (small.folder / "v1/record.json").write_text(json.dumps(record))
    with serve_folder(small.folder / "v1") as server:
        small.edit("conf/study/main.yaml", "v1: v1", f"v1: {server.url}/record.json")
        assert said_of_v1(small) == "kept release v1"
    shutil.rmtree(small.folder / ".leadline/cache")
    assert leadline.plan("condition=release", project=small.folder).run == 0


def test_held_out_gold_leaves_the_files_that_git_sees(small):
    path = small.folder / "gold/main/questions.yml"
    content = yaml.safe_load(path.read_text())
    (hidden := content["questions"][-1])["held_out"] = True
    path.write_text(yaml.safe_dump(content))
    assert "gold/main/questions.yml" in changed(small)
    assert hidden["text"] not in path.read_text() and (to_run(small), changed(small)) == (0, [])


@pytest.mark.parametrize("done", quick_only(range(1, len(migrations.MIGRATIONS)), 2, 4))
def test_an_interrupted_upgrade_is_finished_by_the_next(small, monkeypatch, done):
    (small.folder / "v1/README.md").write_text("Tows.")
    small.edit("conf/study/main.yaml", "kind:", "reader: 1\nkind:")
    with monkeypatch.context() as patched:
        patched.setattr(migrations, "MIGRATIONS", migrations.MIGRATIONS[:done])
        changed(small)
    with pytest.raises(leadline.InputError, match="leadline upgrade"):
        to_run(small)
    changed(small)
    assert to_run(small) == 0


@pytest.mark.slow
def test_releases_with_xls_files_or_accents_keep_their_trials_without_the_old_cache(tmp_path):
    project = copy_of(HERE.parent / "fixtures" / "reread-1", tmp_path)
    shutil.unpack_archive(project.folder / "sources.zip", project.folder / "sources")
    said = {each.file: each.change for each in leadline.upgrade(project=project.folder).changes}
    shutil.rmtree(project.folder / ".leadline/cache")
    store = Project.find(project.folder).store
    for old in list(map(store.result, store.keys())):
        name = old.labels["release"]
        assert "is now read otherwise" in said[f"data/releases/main/{name}.json"]
        known = set(store.keys())
        words = ("model=oracle", "condition=documented", f"release={name}", "repeats=1", "tracking=off")
        leadline.run(*words, project=project.folder)
        # The oracle's own code is in its key, and has changed since.
        (new,) = map(store.result, set(store.keys()) - known)
        assert new.keyed | {"agent": None} == old.keyed | {"agent": None}
    assert len(store.keys()) == 8
