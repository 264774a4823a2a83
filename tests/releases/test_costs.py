"""Commands do work only for what changed, and the databases that they build do not pile up."""

import gc
import subprocess
import sys
from functools import partial

import duckdb
import pytest

import leadline
from leadline.core.conditions import Mount
from leadline.core.disk.cache import KEPT_FOLDERS
from leadline.core.disk.files import write_texts
from leadline.studies.readiness import references
from tests.support.lab import Lab
from tests.support.small_study import question, small_project, write_questions

HOLDER = """
import sys, pathlib
from leadline.core.conditions import Mount
mount = Mount("release", "theirs", pathlib.Path(sys.argv[1]), lambda folder: None, evictable=True)
print(mount.folder(), flush=True)
sys.stdin.read()"""


def mount(cache, name, evictable=True):
    return Mount("release", name, cache, partial(write_texts, texts={"rows": name}), evictable)


def built(cache):
    return {each.name for each in (cache / "mounted").iterdir() if each.is_dir()}


def test_only_the_folders_last_used_stay_and_others_are_built_again(tmp_path):
    mount(tmp_path, "small", evictable=False).folder()
    for name in "abcade":
        mount(tmp_path, name).folder()
    assert built(tmp_path) == {"small", "a", "d", "e"}
    assert (mount(tmp_path, "b").folder() / "rows").read_text() == "b"


def test_a_folder_stays_while_any_process_uses_it(tmp_path):
    (ours := mount(tmp_path, "ours")).folder()
    command = [sys.executable, "-c", HOLDER, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        assert other.stdout.readline()
        for name in "abcd":
            mount(tmp_path, name).folder()
        assert built(tmp_path) == {"ours", "theirs", "b", "c", "d"}
        other.kill()
    del ours
    mount(tmp_path, "d").folder()
    assert built(tmp_path) == {"b", "c", "d"}


def test_work_follows_what_changed_however_many_releases_there_are(tmp_path, monkeypatch):
    team = Lab(small_project(tmp_path / "team", releases={"v1": "v1"}).folder)
    team.write("params.yaml", "studies: {main: {release: v1}}")
    hours = "select sum(hours) from visits"
    write_questions(team.folder / "gold/main/questions.yml", [question(1), question(2, sql=hours)])

    def add(week):
        visits = "station,hours\n" + "s1,5\n" * week
        write_texts(team.folder / f"v{week}", {"tows.csv": "station,eggs\ns1,10\n", "visits.csv": visits})
        if week > 1:
            leadline.add_release(f"v{week}", team.folder / f"v{week}", project=team.folder)
            leadline.decide_references(None, reason="grown", why="A week's visits", project=team.folder)

    ran, query = [], references._query
    monkeypatch.setattr(references, "_query", lambda *given: ran.extend(given[1]) or query(*given))
    for week in range(1, 6):
        gc.collect()  # An earlier command's study holds its database until it is collected.
        add(week)
    assert (ran.count(question(1)["sql"]), ran.count(hours)) == (1, 5)
    assert len(list(team.project.cache.glob("mounted/*/*.duckdb"))) == KEPT_FOLDERS

    monkeypatch.setattr(duckdb, "connect", lambda *_, **__: pytest.fail("A database was opened."))
    moves = leadline.list_references(project=team.folder)
    assert [(each.after, each.causes) for each in moves] == [(5 * week, ["visits"]) for week in range(2, 6)]
