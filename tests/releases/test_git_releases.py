"""Releases that are git tags, and files that are no part of the data."""

import json
import shutil
import subprocess

import pytest

import leadline
from leadline.core.disk.files import write_texts
from leadline.core.errors import InputError
from leadline.core.hashing import files_under
from leadline.data.releases.extracts import Extract, excluding
from tests.support.lab import Lab, command

QUESTIONS = "- {id: Q1, text: 'How many?', kind: number, sql: select sum(n) from t, follows_release: true}\n"
NOTES = "day,remark\n1,calm\n2,windy, then rain\n"


def git(folder, *words):
    author = ["-c", "user.name=Team", "-c", "user.email=team@localhost"]
    return subprocess.check_output(["git", *author, *words], cwd=folder, text=True).strip()


def publish(repository, tag, texts):
    write_texts(repository, texts)
    git(repository, "add", "--all")
    git(repository, "commit", "-qm", tag)
    git(repository, "tag", "-am", tag, tag)


@pytest.fixture
def repository(tmp_path):
    write_texts(tmp_path, {"q.yml": QUESTIONS, "team/README.md": "Our data"})
    git(folder := tmp_path / "team", "init", "-q")
    for tag, n in (("2024", 1), ("2026.10", 2)):
        publish(folder, tag, {"data/t.csv": f"n\n{n}\n", "data/log.csv": NOTES})
    write_texts(folder, {"data/t.csv": "n\n99\n"})  # Work in progress.
    return folder


def reference(lab, release):
    (result,) = lab.evaluate("model=oracle", f"release={release}").results
    return result.case.reference


def test_each_tag_takes_one_command(repository, tmp_path):
    before = {path: path.read_bytes() for path in repository.rglob("*") if path.is_file()}
    lab, data = Lab(tmp_path / "project"), repository / "data"
    first = ("--release", f"2024={data}", "--rev", "2024", "--exclude", "log.csv")
    command("init", lab.folder, "--questions", tmp_path / "q.yml", *first)
    lab.shell.leadline("release", "add", "2026.10", data, "--rev", "2026.10")
    assert {path: path.read_bytes() for path in repository.rglob("*") if path.is_file()} == before
    kept = json.loads((lab.folder / "data/releases/main/2026.10.json").read_text())["extract"]
    commit = git(repository, "rev-parse", "2026.10^{commit}")
    assert kept == {"rev": "2026.10", "commit": commit, "exclude": ["log.csv"]}
    assert [reference(lab, name) for name in ("2024", "2026.10")] == [1, 2]
    read = leadline.read_tables(project=lab.folder)
    assert (list(read.hashes), read.tables[0].rows) == (["t.csv"], 1)
    shutil.rmtree(repository)
    shutil.rmtree(lab.project.cache)
    assert [reference(lab, name) for name in ("2024", "2026.10")] == [1, 2]


def test_an_excluded_file_is_no_part_of_a_folder(repository, tmp_path):
    data = repository / "data"
    shutil.copy(tmp_path / "q.yml", data)
    given = {"questions": data / "q.yml", "releases": {"v1": data}, "exclude": ["log.*", "q.yml"]}
    lab = Lab(leadline.init(tmp_path / "project", **given))
    write_texts(data, {"log.csv": NOTES + "3,fog\n"})
    assert reference(lab, "v1") == 99
    write_texts(data, {"t.csv": "n\n5\n", "drafts/u.csv": NOTES})
    with pytest.raises(InputError, match="has changed"):
        reference(lab, "v1")
    leadline.add_release("v2", data, exclude="drafts/", project=lab.folder)
    assert list(leadline.read_tables(project=lab.folder).hashes) == ["t.csv"]
    write_texts(data, {"log.csv": "day,remark\n1,calm\n"})
    leadline.add_release("v3", data, exclude=["!log.csv"], project=lab.folder)
    assert list(leadline.read_tables(project=lab.folder).hashes) == ["log.csv", "t.csv"]


def test_a_commit_gives_the_same_files_from_any_clone(repository, tmp_path):
    git(tmp_path, "clone", "-q", "--bare", "team", "bare")
    git(repository, "config", "core.autocrlf", "true")
    shutil.rmtree(repository / "data")
    for source in (repository / "data", tmp_path / "bare/data"):
        folder = Extract.of(source, "2024", ["log.csv"]).checkout(source, tmp_path / source.parent.name / "c")
        assert {name: path.read_bytes() for name, path in files_under(folder).items()} == {"t.csv": b"n\n1\n"}
    file = repository / "data/t.csv"
    assert Extract.of(file, "2026.10", []).checkout(file, tmp_path).read_text() == "n\n2\n"
    assert (Extract.of(repository, "2024", []).checkout(repository, tmp_path) / "README.md").exists()


def test_what_a_commit_does_not_hold_is_refused(repository, tmp_path):
    (repository / "data/live.csv").symlink_to(tmp_path / "q.yml")
    publish(repository, "linked", {})
    for source, rev, message in [
        (repository, "v9", "no tag, branch or commit 'v9'"),
        (repository, "--all", "no tag"),
        (tmp_path, "2024", "not in one"),
        (repository / "other", "2024", "no files at 2024"),
        (repository, "linked", "live.csv is a submodule or a link"),
    ]:
        with pytest.raises(InputError, match=message):
            Extract.of(source, rev, []).checkout(source, tmp_path / "cache")


def test_patterns_are_those_of_git():
    names = ["notes.csv", "a/notes.csv", "a/t.csv", "a/b/t.csv"]
    for pattern, left_out in {"notes.*": names[:2], "./a/*.csv": names[1:3], "b/": names[3:]}.items():
        assert list(filter(excluding([pattern]), names)) == left_out
