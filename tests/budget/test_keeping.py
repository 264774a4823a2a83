import errno
import fcntl
import re
import shutil

import pytest

import leadline
from leadline import InputError
from tests.support.projects import Shell
from tests.support.scripted import Reply
from tests.support.small_study import asked, knows, write_questions, write_release

PAID = ("model=sonnet-5-5", "condition=closed", "tracking=off")


def test_the_store_outlasts_git_clean_and_worktrees_share_it(lab, server, tmp_path):
    (lab.folder / ".gitignore").write_text("/.leadline/\n")
    lab.shell.run("bash", "-c", "git init -q && git add -A && git commit -qm start")
    lab.run()
    lab.shell.run("bash", "-c", f"git clean -xdfq && git worktree add -q {tmp_path}/other")
    assert not (lab.folder / ".leadline/store").is_symlink()
    for folder in (lab.shell.folder, tmp_path / "other"):
        lab.folder = folder
        assert (lab.plan().reused, lab.plan().run) == (5, 0)


def test_plan_names_the_input_that_changed_and_what_the_study_can_show(lab, server):
    lab.ask(24)
    lab.run("cases=[Q1]")
    shown = lab.shell.leadline("plan", "model=sonnet-5-5", "model.base_url=http://127.0.0.1:9/gateway").stdout
    assert f"agent.endpoint: {server.url} → http://127.0.0.1:9/gateway" in shown
    assert "about 42 points on these cases, and 43 points on new cases" in shown
    assert lab.plan().likely_usd == pytest.approx(23 * 0.0004)


@pytest.mark.parametrize("code", [524, errno.ENOSYS])
def test_a_file_system_without_locks_is_named(lab, server, monkeypatch, code):
    def refuse(*_):
        raise OSError(code, "Unknown error")

    monkeypatch.setattr(fcntl, "flock", refuse)
    with pytest.raises(InputError, match=f"cannot lock files .flock gave error {code}"):
        lab.run()
    assert not server.requests


def leak_by_link(folder, gold):
    (folder / "raw/notes").symlink_to(gold)
    return ["condition=raw", "study.raw=raw"]


def leak_by_edited_copy(folder, gold):
    text = gold.read_text().replace("How many", "What number of").replace("select", "SELECT ")
    (folder / "raw/old.txt").write_text("# draft\n" + text.replace("'s5'", "'s6'"))
    return ["condition=raw", "study.raw=raw"]


def leak_as_a_table(folder, gold):
    rows = "".join(f"{n},select max(eggs) from tows where station = 's{n}'\n" for n in range(1, 6))
    (folder / "v2/checks.csv").write_text("number,query\n" + rows)
    return []


def leak_as_traps(folder, gold):
    return ["condition=documented", "study.traps=gold/main/questions.yml"]


def leak_in_source(folder, gold):
    shutil.copy(gold, folder / "raw/data.yml")
    (folder / "conf/model/mine.yaml").write_text(
        "_target_: leadline.agents.command.CommandAgent\ncommand: [ls]\nsource: [raw]"
    )
    return ["model=mine"]


@pytest.mark.parametrize(
    "leak", [leak_by_link, leak_by_edited_copy, leak_as_a_table, leak_as_traps, leak_in_source]
)
def test_gold_is_refused_however_it_would_reach_an_agent(lab, server, leak):
    write_release(lab.folder / "raw")
    with pytest.raises(InputError, match=r"would be given the gold|is the questions file"):
        lab.run(*leak(lab.folder, lab.folder / "gold/main/questions.yml"))
    assert not server.requests


def test_one_query_in_the_notes_is_refused_until_it_is_cleared(lab, server):
    (lab.folder / "traps.md").write_text("Try: select max(eggs) from tows where station = 's1'")
    words = ("condition=documented", "study.traps=traps.md", "cases=[Q2]")
    with pytest.raises(InputError, match="holds 1 of the 5 queries"):
        lab.run(*words)
    assert lab.run(*words, "+study.cleared=[traps.md,/data/docs/NOTES.md]").ok


@pytest.mark.slow
def test_unlisted_trials_are_pushed_and_two_clones_settle_a_clash_alike(tmp_path, server):
    release = f"v1={write_release(tmp_path / 'tables')}"
    Shell(tmp_path).leadline(
        "init", "ana", "--questions", write_questions(tmp_path / "q.yml"), "--release", release
    )
    ana, ben = Shell(tmp_path / "ana"), Shell(tmp_path / "ben")
    study = ana.folder / "conf/study/main.yaml"
    study.write_text(
        re.sub(r"(?ms)^models:.*", "models: [{model: decline}]\nconditions: [closed]\n", study.read_text())
    )
    share = "dvc repro -q && git add -A && git commit -qm trials && dvc push -q"
    ana.run("bash", "-c", f"dvc remote add -d shared {tmp_path}/remote && {share} && git clone -q . ../ben")

    server.script = lambda request: (
        Reply("Hmm", stop="max_tokens") if asked(request) == 2 else "FINAL ANSWER: 0"
    )
    ana.leadline("run", *PAID, "max_usd=1")
    assert "$0.0020 in 5 trials exists only on this disk" in ana.leadline("doctor").stdout
    server.script = knows
    ben.leadline("run", *PAID, "max_usd=1", "cases=[Q1]")
    ana.leadline("run", *PAID, "max_usd=1", "redo=limit")
    for clone in (ana, ben):
        clone.run("bash", "-c", share)
    assert "every paid trial is in a DVC remote" in ana.leadline("doctor").stdout
    ben.run("bash", "-c", f"git pull -q --no-rebase --no-edit -X ours && {share}")
    ana.run("bash", "-c", "git pull -q ../ben && dvc pull -q && dvc repro -q")
    assert ana.run("git", "status", "--porcelain").stdout == ""
    for clone in (ana, ben):
        (cell,) = clone.json("report", "model=sonnet-5-5")["cells"]
        assert (cell["accuracy"], cell["clashes"], cell["redone"]) == (0.2, 1, 1)

    ben.run("bash", "-c", "rm -r .leadline && cp conf/study/main.yaml conf/study/renamed.yaml")
    assert leadline.plan("study=renamed", "release=v1", *PAID, project=ben.folder).run == 0
