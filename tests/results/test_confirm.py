"""`leadline confirm` on a small project whose agent is noisy, and whose second release breaks two cases."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import leadline
from leadline.core.errors import InputError
from leadline.core.storage.suspects import stored_rounds
from leadline.operations.pipeline import run_and_pack
from leadline.report.confirmations import confirmation_tables
from leadline.sandbox.backends.selection import LazySandbox
from tests.support.lab import Lab

LAKES = ["Alder", "Birch", "Cedar", "Dipper", "Egret", "Finch"]
AGENT = '''
from pathlib import Path

import duckdb
import leadline


class Reader(leadline.Agent):
    """It does as a file beside it says, by lake, release and whether the trial is a confirming one."""

    def run(self, task, workspace):
        lake = next(name for name in LAKES if name in task.prompt)
        (file,) = workspace.condition.mounts[0].folder().glob("*.duckdb")
        with duckdb.connect(file, read_only=True) as data:
            release = "v2" if data.sql("from edition").fetchall() == [(77,)] else "v1"
        when = "first" if workspace.repeat < 100 else "fresh"
        script = Path(__file__).with_name("script.txt").read_text().splitlines()
        for line in script:
            if line.startswith((f"{lake} {release} {when} ", f"{lake} {release} always ")):
                if (answer := line.split(maxsplit=3)[3]) == "error":
                    raise leadline.TrialError("The server is down.")
                return f"FINAL ANSWER: {answer}"
        return f"FINAL ANSWER: {10 + LAKES.index(lake)}"
'''
BROKEN = "Alder v2 always 0\nBirch v2 always 0\nCedar v2 first 0\nDipper v1 always 0\n"


class Lakes(Lab):
    usual = ("model=reader", "condition=release")

    def script(self, text):
        self.write("script.txt", text)

    def confirm(self, *words, sides=("release=v1", "release=v2"), **more):
        return leadline.confirm(*sides, *self._with_usual(words), project=self.folder, **more)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("confirm")
    for name, edition in (("v1", 1), ("v2", 77)):
        (folder / name).mkdir()
        rows = "".join(f"{lake},{10 + place}\n" for place, lake in enumerate(LAKES))
        (folder / name / "lakes.csv").write_text(f"lake,temp\n{rows}")
        (folder / name / "edition.csv").write_text(f"number\n{edition}\n")
    asked = (
        f"{each},number,How warm is {each}?,select temp from lakes where lake = '{each}'\n" for each in LAKES
    )
    (folder / "questions.csv").write_text("id,kind,text,sql\n" + "".join(asked))
    Lab(folder).shell.leadline("init", "lakes", "--questions", "questions.csv", "--release", "v1=v1")
    lab = Lakes(folder / "lakes")
    lab.shell.leadline("release", "add", "v2", "../v2")
    lab.write("reader.py", f"LAKES = {LAKES}\n{AGENT}")
    lab.write("conf/model/reader.yaml", {"_target_": "reader.Reader"})
    return folder


@pytest.fixture
def lab(made, tmp_path):
    shutil.copytree(made, tmp_path / "copy", symlinks=True)
    found = Lakes(tmp_path / "copy" / "lakes")
    found.script(BROKEN)
    return found


def test_it_names_what_changed_and_clears_a_mere_flip(lab):
    found = lab.confirm()
    assert (found.broke, found.mended, found.cleared, found.open) == (
        ["Alder", "Birch"],
        ["Dipper"],
        ["Cedar"],
        [],
    )
    assert found.settled
    assert found.trials == 12 + found.cells[0].stored_trials == len(lab.project.store.keys())
    assert len(leadline.load_results("release=v2", project=lab.folder)) == 6

    comparison = leadline.compare("release=v1", "release=v2", project=lab.folder)
    assert [flip.name for flip in comparison.mere_flips(comparison.pairs[0])] == ["Cedar"]
    for shown in (comparison, leadline.history(project=lab.folder)):
        assert shown.to_json()["confirmations"] == found.to_json()["cells"]

    assert lab.confirm().trials == 0
    mirrored = lab.confirm(sides=("release=v2", "release=v1"), max_trials=0)
    assert (mirrored.mended, mirrored.broke) == (["Alder", "Birch"], ["Dipper"])


def test_its_rounds_share_their_sandboxes_which_are_closed_at_the_end(lab, monkeypatch):
    stored_at_close = []
    monkeypatch.setattr(LazySandbox, "close", lambda _: stored_at_close.append(len(lab.project.store.keys())))
    found = lab.confirm()
    assert found.trials > 12 and stored_at_close == [found.trials] * 2


def test_a_command_that_makes_no_table_of_results_loads_no_pandas(lab):
    script = "import sys, leadline; leadline.run_sql('select 1'); print('pandas' in sys.modules)"
    assert lab.shell.run("python", "-c", script).stdout.strip() == "False"


def test_stopping_often_and_changing_the_cases_hands_out_no_more_than_the_error_rate(lab):
    assert lab.confirm("cases=[Alder]", max_trials=4).open == ["Alder"]
    (first,) = stored_rounds(lab.project.store)
    lab.run("release=v2", "repeats=2", "cases=[Alder]")
    while not (found := lab.confirm(max_trials=21)).settled:
        assert 0 < found.trials <= 21
    assert found.broke == ["Alder", "Birch"]
    rounds = stored_rounds(lab.project.store)
    suspects = [each for chosen in rounds for each in chosen.suspects]
    assert rounds[0] == first
    assert len({each.case for each in suspects}) == len(suspects)
    assert all(sum(each.share for each in suspects if each.lower == side) <= 0.05 for side in (0, 1))


def test_an_error_is_tried_again_and_a_doubtful_mark_waits_for_a_ruling(lab):
    lab.script("Alder v2 fresh error\nAlder v2 first 0\nBirch v2 first 0\nBirch v2 fresh 11 or 40\n")
    found = lab.confirm()
    assert (found.broke, found.open) == ([], ["Alder", "Birch"])
    assert "failed" in found.cells[0].cases["Alder"].why
    assert "doubtful" in found.cells[0].cases["Birch"].why

    lab.script("Alder v2 always 0\nBirch v2 always 11 or 40\n")
    doubtful = leadline.review("release=v2", project=lab.folder)[0]
    leadline.rule([doubtful.id], "release=v2", correct=False, why="It hedges.", project=lab.folder)
    assert lab.confirm().broke == ["Alder", "Birch"]


def test_findings_reach_a_clone_through_the_packs(lab):
    found = lab.confirm()
    assert run_and_pack(lab.select("model=oracle"))
    rounds = stored_rounds(lab.project.store)
    shutil.rmtree(lab.project.store.root)
    again = lab.confirm()
    assert stored_rounds(lab.project.store) == rounds
    assert again.broke == ["Alder", "Birch"]
    assert again.to_json()["cells"] == found.to_json()["cells"]
    assert again.trials == 12  # A free agent's ordinary trials are packed only if the study lists it.


def test_no_fresh_trials_where_nothing_can_vary_or_differ(lab):
    assert lab.confirm(sides=("release=v1", "release=v1")).trials == 0
    lab.write("conf/model/reader.yaml", {"_target_": "reader.Reader", "cannot_vary": True})
    found = lab.confirm()
    assert (found.broke, found.mended, found.trials) == (["Alder", "Birch", "Cedar"], ["Dipper"], 12)


def test_a_case_whose_reference_is_undecided_is_not_judged(lab):
    shutil.copytree(lab.folder.parent / "v2", newer := lab.folder.parent / "v3")
    (newer / "lakes.csv").write_text((newer / "lakes.csv").read_text().replace("Alder,10", "Alder,0"))
    lab.shell.leadline("release", "add", "v3", "../v3", expect=None)
    found = lab.confirm(sides=("release=v1", "release=v3"))
    assert (found.undecided, found.broke, found.settled) == (["Alder"], ["Birch"], False)


@pytest.mark.parametrize(
    ("words", "cure"),
    [(("HEAD", "release=v2"), "must be a selection"), (("release=v1", "release=v2", "replay=v1"), "fresh")],
)
def test_bad_input_is_refused(lab, words, cure):
    with pytest.raises(InputError, match=cure):
        leadline.confirm(*words, project=lab.folder)


def test_packs_of_format_1_give_their_findings_and_nothing_is_bought_again(lab):
    """They hold trials of `AGENT` as it stands, so its text must not change."""
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "suspects-1", lab.project.packs("main"))
    found = lab.confirm(max_trials=12)
    assert (found.broke, found.mended, found.cells[0].stored_trials) == (["Alder", "Birch"], ["Dipper"], 24)

    (cell,) = found.cells
    hidden = replace(cell.after, header=cell.after.header.model_copy(update={"held_out": ("Alder",)}))
    found = replace(found, cells=[replace(cell, after=hidden)])
    assert found.to_json()["held_out"]["broke"] == 1
    assert "Alder" not in f"{found.to_json()} {list(confirmation_tables(found.cells))}"


PAID = """
import leadline
from reader import Reader


class Paid(Reader):
    def costs_money(self):
        return True

    def run(self, task, workspace):
        with workspace.model_call(worst_usd=0.01) as bill:
            bill.usage, bill.final = leadline.Usage(usd=0.01), True
        return super().run(task, workspace)
"""


def test_it_spends_nothing_unasked_stops_at_the_cap_and_goes_on(lab):
    lab.write("paid.py", PAID)
    lab.write("conf/model/reader.yaml", {"_target_": "paid.Paid"})
    with pytest.raises(InputError, match="max_usd is 0"):
        lab.confirm()
    cut = lab.confirm(max_usd=0.205)
    assert 0.12 < cut.spent_usd <= 0.205
    assert not cut.settled
    assert "max_usd" in cut.warnings[0]
    rest = lab.confirm(max_usd=5)
    assert rest.broke == ["Alder", "Birch"]
    assert rest.cells[0].cost_usd == pytest.approx(cut.spent_usd + rest.spent_usd - 0.12)


@pytest.mark.slow
def test_the_words_offered_for_a_cell_on_one_side_pair_it(lab):
    def confirm(*words):
        sides = "release=v1", "release=v2"
        return leadline.confirm(*sides, "model=reader", "cases=[Egret]", *words, project=lab.folder)

    lab.run("release=v1", "cases=[Egret]")
    lab.run("condition=documented", "cases=[Egret]")
    (note,) = confirm().notes
    words = note.partition("Add ")[2].partition(" to run")[0].split()
    assert "condition=documented" in words
    found = confirm(*words)
    assert (found.trials, found.notes) == (1, [])
