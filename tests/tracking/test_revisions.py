import hashlib
import json
import shutil
import subprocess
import sys

import pytest
from dvc.fs import LocalFileSystem
from dvc.repo import Repo

from leadline.core.disk.files import write_texts
from leadline.core.errors import InputError
from leadline.core.plans import first_trials, look_up
from leadline.core.storage.packs import write_pack
from leadline.core.storage.project import Project
from leadline.tracking.revisions import pushed_keys, recover, restore_pushed
from tests.support.needs import REPOSITORY
from tests.support.toy import Doubler, run_cell, toy_cell, toy_study
from tests.tracking.test_commits import merge_as_subtree, run

PIPELINE = """
stages:
  run:
    cmd: mkdir -p data/transcripts && cp -r ${source} data/transcripts/toy
    outs: [data/transcripts/toy]
"""
UNKNOWN = "0" * 64


def git(folder, *arguments):
    subprocess.run(["git", *map(str, arguments)], cwd=folder, check=True, capture_output=True)


def pack(folder, number):
    """Write a pack of five trials into the folder, and return their keys."""
    study, cell = toy_study(folder.parent / f"maker{number}"), toy_cell(Doubler(wrong=(number,)))
    run_cell(study, cell)
    write_pack(folder / "cell.zip", cell, look_up(study, cell), study.project.store)
    return [trial.key for trial in first_trials(study, cell)]


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    """A project in a subfolder of its repository: two commits and an experiment, all pushed."""
    top = tmp_path_factory.mktemp("origin")
    root = top / "repository" / "project"
    root.mkdir(parents=True)
    keys = {name: pack(top / name, number) for number, name in enumerate(("old", "new", "experiment"))}
    git(root.parent, "init")
    (root / "dvc.yaml").write_text(PIPELINE)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        with Repo.init(str(root), subdir=True) as repository:
            with repository.config.edit() as config:
                config["core"]["remote"], config["remote"]["lab"] = "lab", {"url": str(top / "remote")}
            for name in ("old", "new"):
                (root / "params.yaml").write_text(f"source: {top / name}\n")
                repository.reproduce()
                git(root, "add", ".")
                git(root, "commit", "-m", name)
            repository.experiments.run(params=[f"source={top / 'experiment'}"], tmp_dir=True)
            repository.push(all_commits=True)
    return root, keys


@pytest.fixture
def keys(origin):
    return origin[1]


@pytest.fixture
def copy(origin, tmp_path):
    shutil.copytree(origin[0].parent, tmp_path / "copy")
    return Project(tmp_path / "copy" / "project", tmp_path / "copy" / "project")


@pytest.fixture
def clone(origin, tmp_path):
    git(tmp_path, "clone", origin[0].parent, "clone")
    return Project(tmp_path / "clone" / "project", tmp_path / "clone" / "project")


def set_remote(project, url):
    remote = f"[core]\nremote = lab\n['remote \"lab\"']\nurl = {url}\n"
    (project.home / ".dvc" / "config").write_text(remote if url else "")


def test_only_the_wanted_trials_come_from_the_workspace_without_git_or_dvc(tmp_path):
    project = Project(tmp_path, tmp_path)
    keys = pack(project.packs("toy"), 1)
    assert recover(project, "toy", [*keys[:2], UNKNOWN]) == 2
    assert project.store.keys() == sorted(keys[:2])
    assert recover(project, "toy", keys[:2]) == 0


def test_a_damaged_pack_in_the_workspace_stops_the_run(copy, keys):
    (copy.packs("toy") / "cell.zip").write_text("torn")
    with pytest.raises(InputError, match=r"cell\.zip is damaged"):
        recover(copy, "toy", keys["new"])


@pytest.mark.parametrize("revision", ["old", "experiment"])
def test_other_revisions_come_from_the_cache_while_dvc_holds_its_lock(copy, keys, revision, caplog):
    set_remote(copy, None)
    with Repo(str(copy.home)) as repository, repository.lock:
        assert recover(copy, "toy", keys[revision]) == 5
    assert copy.store.keys() == sorted(keys[revision])
    assert "cannot be reached" not in caplog.text


def test_a_temporary_experiment_fills_the_real_projects_store(copy, keys, tmp_path):
    assert recover(Project(tmp_path / "throwaway", copy.home), "toy", keys["old"] + keys["new"]) == 10
    assert len(copy.store.keys()) == 10


def test_a_clone_takes_trials_from_the_remote_and_stays_clean(clone, keys):
    assert recover(clone, "toy", keys["old"] + keys["new"]) == 10
    status = subprocess.check_output(["git", "status", "--short", "-uno"], cwd=clone.home)
    assert (status, len(clone.store.keys())) == (b"", 10)


def test_packs_that_are_pushed_late_are_found_and_none_is_fetched_twice(
    clone, keys, origin, tmp_path, caplog
):
    def after_a_command():
        restore_pushed(Project(clone.root, clone.home))
        return clone.store.keys()

    set_remote(clone, tmp_path / "remote")
    assert after_a_command() == []
    shutil.copytree(origin[0].parents[1] / "remote", tmp_path / "remote")
    assert after_a_command() == sorted(keys["old"] + keys["new"])
    set_remote(clone, "remote://unknown")
    assert len(after_a_command()) == 10
    assert caplog.messages == []


def test_a_shallow_clone_finds_earlier_commits_packs_once_it_has_them(origin, keys, tmp_path):
    git(tmp_path, "clone", "--depth=1", origin[0].parent.as_uri(), "clone")
    root = tmp_path / "clone" / "project"
    assert recover(Project(root, root), "toy", keys["old"]) == 0
    git(root, "fetch", "--unshallow")
    assert recover(Project(root, root), "toy", keys["old"]) == 5


def test_a_version_aware_remote_gives_the_packs_of_earlier_commits(clone, tmp_path, monkeypatch, caplog):
    """A folder stands in for the bucket, with each version of a file beside it."""
    monkeypatch.setattr(LocalFileSystem, "version_aware", True)
    monkeypatch.setattr(LocalFileSystem, "version_path", lambda _, path, id: f"{path}@{id}", raising=False)
    set_remote(clone, tmp_path / "bucket")
    keys, packs = [], tmp_path / "bucket/project/data/transcripts/toy"
    (clone.home / ".dvc").rename(clone.home.parent / ".dvc")
    for version in (3, 4):
        keys += pack(tmp_path / "new", version)
        packs.mkdir(parents=True, exist_ok=True)
        pushed = (tmp_path / "new/cell.zip").rename(packs / f"cell.zip@v{version}")
        file = {"relpath": "cell.zip", "md5": hashlib.md5(pushed.read_bytes()).hexdigest()}
        file["cloud"] = {"lab": {"etag": "e", "version_id": f"v{version}"}}
        out = {"path": "data/transcripts/toy", "hash": "md5", "files": [file]}
        (clone.home / "dvc.lock").write_text(json.dumps({"stages": {"run": {"outs": [out]}}}))
        git(clone.home, "commit", "dvc.lock", "-m", "Push")
    assert recover(clone, "toy", keys) == 10
    assert pushed_keys(clone)[0] == set(keys)
    assert caplog.messages == []


def test_a_damaged_cache_gives_way_to_the_remote(copy, keys):
    for path in (copy.home / ".dvc" / "cache" / "files").glob("md5/*/*"):
        path.unlink()
        path.write_text("torn")
    assert recover(copy, "toy", keys["old"]) == 5


def test_packs_already_looked_at_are_opened_only_for_trials_that_they_hold(clone, keys):
    assert recover(clone, "toy", [UNKNOWN]) == 0
    script = (
        "import sys, pathlib; from leadline.core.storage.project import Project;"
        "from leadline.tracking.revisions import recover; root = pathlib.Path(sys.argv[1]);"
        "print(recover(Project(root, root), 'toy', ['0']), 'dvc' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, clone.home], cwd=REPOSITORY) == b"0 False\n"
    assert recover(clone, "toy", keys["old"]) == 5


@pytest.mark.parametrize(
    ("url", "cause"),
    [(None, "there is no remote"), ("gone", "no remote holds them"), ("remote://unknown", "'lab' failed")],
)
def test_pinned_trials_out_of_reach_get_one_warning(clone, keys, caplog, url, cause):
    set_remote(clone, url)
    assert recover(clone, "toy", keys["new"]) == 0
    [warning] = [message for message in caplog.messages if "cannot be reached" in message]
    assert cause in warning and "pays for them again" in warning


def test_it_is_quiet_when_nothing_is_pinned(clone, tmp_path, caplog, monkeypatch):
    assert recover(clone, "another", [UNKNOWN]) == 0
    bare = Project(tmp_path / "bare", tmp_path / "bare")
    (bare.home / ".dvc").mkdir(parents=True)
    (bare.home / "dvc.lock").write_text("<<<<<<< HEAD\n: data/transcripts/toy: [")
    assert recover(bare, "toy", [UNKNOWN]) == 0
    git(bare.home, "init")
    assert recover(bare, "toy", [UNKNOWN]) == 0
    monkeypatch.setenv("PATH", "")
    assert recover(bare, "toy", [UNKNOWN]) == 0
    assert caplog.messages == []


def test_earlier_commits_trials_outlast_a_merge_into_another_repositorys_subfolder(clone, keys, tmp_path):
    guest, host = clone.home.parent, tmp_path / "host"
    write_texts(clone.home, {"conf/config.yaml": ""})
    run(guest, "add -A", "commit -m project", "branch -M main")
    write_texts(host, {"README.md": ""})
    run(host, "init -b main", "add -A", "commit -m start")
    merge_as_subtree(host, guest)
    merged = host / "evals" / "project"
    assert recover(Project(merged, merged), "toy", keys["old"]) == 5
