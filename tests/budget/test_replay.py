import json
import os
from pathlib import Path

import pytest

import leadline
from leadline.core.conditions import Mount
from leadline.core.disk.cache import FIXED_TIME, cached_folder
from leadline.core.errors import InputError
from leadline.core.results import Score
from leadline.operations.export import export_archive, export_inspect, update_mlflow
from leadline.results.contrasts import contrast
from leadline.results.listing import listed_rows
from leadline.results.scoresheets import ScoreRow, ScoreSheet
from leadline.results.table import ResultsTable
from tests.support.scripted import Reply, in_order, use
from tests.support.small_study import asked, write_release


def looks_it_up(request):
    if not request.turn:
        return use("sql", query=f"select eggs from tows where station = 's{asked(request)}'")
    eggs = request.tool_results[-1].split()[-1]
    return f"FINAL ANSWER: {eggs}"


def test_a_replay_that_the_cap_cut_short_has_no_score_until_it_is_whole(lab, server):
    lab.ask(4, s1=1, s2=1)
    server.script = looks_it_up
    lab.run("release=v1")
    (cell,) = lab.run("replay=v1", max_usd=1e-6).cells
    assert (cell.scores["correct"], cell.accuracy_bounds, cell.counts["scored"], cell.counts["errors"]) == (
        None,
        (0, 1),
        0,
        2,
    )
    rows = leadline.load_results("release=v2", project=lab.folder)
    assert rows["correct"].isna().all()
    assert list(rows["bought_on"]) == ["v1"] * 4
    assert not leadline.compare("release=v1", "release=v2", project=lab.folder).pairs[0].scores
    assert [point.version for point in leadline.history(project=lab.folder).points] == ["v1"]
    assert "Incomplete" in leadline.write_report(project=lab.folder).page.read_text()
    (cell,) = lab.run().cells
    assert (cell.scores["correct"].value, cell.counts["replayed"], len(server.requests)) == (1, 4, 10)


def test_a_chain_of_replays_keeps_its_releases_and_is_paid_for_once(lab, server):
    write_release(lab.folder / "v3", s5=7)
    server.script = looks_it_up
    words = ("cases=[Q1,Q2]", "+study.releases.v3=v3")
    runs = [lab.run(*words, *more) for more in (["release=v1"], ["replay=v1"], ["release=v3", "replay=v2"])]
    rows = [listed_rows(run.cells[0]) for run in runs]
    assert [[row["bought_on"] for row in each] for each in rows] == [[None] * 2, ["v1"] * 2, ["v1, v2", "v1"]]
    spent = [sum(row["spent_usd"] for row in each) for each in rows]
    assert spent == pytest.approx([run.spent_usd for run in runs])
    first, second, third = ([result.draw for result in run.results] for run in runs)
    assert first == second == third
    assert all(first)
    versions = words[1:]
    comparison = leadline.compare("release=v1", "release=v3", *versions, project=lab.folder)
    assert comparison.to_json()["cells"][0]["after"]["replayed"] == 2
    assert "2 trials replayed from v1 and v2" in " ".join(comparison.warnings)
    points = leadline.history(*versions, project=lab.folder).points
    assert [(point.replayed, point.spent_usd) for point in points] == list(
        zip((0, 2, 2), map(pytest.approx, spent), strict=True)
    )
    sheet = ScoreSheet.from_evaluation(runs[2].evaluations[0])
    assert ScoreSheet.parse(sheet.to_text(), "sheet").rows == sheet.rows
    assert (
        "replayed from release v2"
        in lab.shell.leadline("show", runs[2].results[0].trial.key, *words, "release=v3").stdout
    )
    assert "bought_on" in lab.shell.leadline("results").stdout


def test_redo_buys_fresh_trials_in_place_of_replayed_ones_finished_or_not(lab, server):
    server.script = looks_it_up
    lab.run("cases=[Q1,Q2]", "release=v1")
    lab.run("cases=[Q1,Q2]", "replay=v1", max_usd=1e-6)
    for _ in range(2):
        (cell,) = lab.run("cases=[Q1,Q2]", "redo=replayed").cells
        assert (cell.counts["scored"], cell.counts["replayed"], len(server.requests)) == (2, 0, 8)
    with pytest.raises(InputError, match="Give only one"):
        lab.run("replay=v1", "redo=replayed")


@pytest.mark.parametrize(
    ("pause", "seconds", "status", "requests"),
    [pytest.param(3, 7, "finished", 3, marks=pytest.mark.slow), (0, 3, "limit", 2)],
)
def test_a_trial_that_timed_out_goes_on_only_if_its_tools_are_now_quick(
    lab, server, pause, seconds, status, requests
):
    def rambles_once(request):
        if not request.turn:
            database = "duckdb.connect('/data/release/release.duckdb', True)"
            query = f"import duckdb; print({database}.sql('from tows').fetchall())"
            return use(
                "bash",
                command=f'python -c "{query}" | grep -q 11 && sleep {pause}; echo done' if pause else "true",
            )
        return Reply("FINAL ANSWER: 10", fault="endless" if len(server.requests) == 2 else None)

    server.script = rambles_once
    words = ("cases=[Q1]", f"condition.limits.seconds={seconds}")
    assert lab.run("release=v1", *words).results[0].status == "limit"
    assert lab.plan("replay=v1", *words).replay_whole == (status == "limit")
    (result,) = lab.run("replay=v1", *words).results
    assert (result.status, result.replayed, len(server.requests)) == (status, True, requests)
    assert status == "finished" or result.seconds > seconds - 1


def test_a_listing_with_times_does_not_end_a_replay(lab, server):
    server.script = in_order(use("bash", command="ls -la --full-time /data/release"), "FINAL ANSWER: 10")
    lab.run("cases=[Q1]", "release=v1")
    assert server.requests[1].tool_results[0].count("2000-01-01 00:00:00") == 4
    lab.run("cases=[Q1]", "replay=v1")
    assert len(server.requests) == 2


def test_a_mount_from_an_older_cache_gets_the_fixed_time_and_linked_files_keep_theirs(tmp_path):
    (own := tmp_path / "own.csv").write_text("a\n")
    before, fills = own.stat().st_mtime_ns, []

    def fill(folder):
        fills.append(folder)
        (folder / "inner").mkdir()
        os.link(own, folder / "inner" / "hard.csv")
        (folder / "soft.csv").symlink_to(own)

    cached_folder(tmp_path / "mounted" / "digest", fill)
    for _ in range(2):
        folder = Mount("raw", "digest", tmp_path, fill).folder()
        assert {path.lstat().st_mtime for path in (folder, *folder.rglob("*"))} == {FIXED_TIME}
    assert (own.stat().st_mtime_ns, len(fills), (folder / "inner" / "hard.csv").read_text()) == (
        before,
        1,
        "a\n",
    )


def test_a_stored_sheet_of_format_3_keeps_its_replays():
    path = Path(__file__).parents[1] / "fixtures" / "sheet-3.json"
    first, second = ScoreSheet.parse(path.read_text(), path).rows
    assert (first.bought_on, second.bought_on, first.spent_usd, second.spent_usd) == ("v1, v2", "v1", 0, 0)
    assert first.draw != second.draw


def test_a_replay_and_its_source_are_one_draw_and_unrelated_trials_are_not():
    def side(name, draws, marks, **more):
        rows = [
            ScoreRow(
                model="m",
                condition="c",
                case="Q1",
                group="Q1",
                repeat=repeat,
                status="finished",
                scores={"correct": Score.of(mark)},
                trial=f"{name}{repeat}",
                draw=f"{draws}{repeat}",
                **more,
            )
            for repeat, mark in enumerate(marks, start=1)
        ]
        return ResultsTable.from_sheet(ScoreSheet(study="main", rows=rows))

    before = side("v1", "a", [1] * 4)
    # Four pairs that fell can be swapped in 16 ways, and eight separate trials dealt in 70.
    assert contrast(before, side("v2", "a", [0] * 4, bought_on="v1")).verdict == "within noise"
    assert contrast(before, side("v2", "b", [0] * 4, bought_on="v0")).verdict == "lower"


@pytest.mark.slow
def test_exports_mark_a_replay_and_leave_its_cost_where_it_was_paid(lab, server, tmp_path):
    server.script = looks_it_up
    lab.run("cases=[Q2]", "release=v1")
    lab.run("cases=[Q2]", "replay=v1")
    export_archive(out=tmp_path / "archive", project=lab.folder)
    (stored,) = (json.loads(path.read_text()) for path in (tmp_path / "archive").rglob("result.json"))
    assert (stored["result"]["bought_on"], stored["result"]["spent_usd"]) == ("v1", 0)
    (log,) = export_inspect(out=tmp_path / "logs", project=lab.folder)
    (pair,) = leadline.compare("release=v1", str(log), project=lab.folder).pairs
    assert (pair.after.first.bought_on, pair.after.first.draw) == ("v1", pair.before.first.draw)
    from mlflow import MlflowClient

    update_mlflow(project=lab.folder)
    client = MlflowClient(f"sqlite:///{next(lab.folder.rglob('mlflow.db'))}")
    traces = client.search_traces(locations=[client.get_experiment_by_name("main").experiment_id])
    is_free = {each.info.tags.get("replayed"): not each.info.cost["total_cost"] for each in traces}
    assert is_free == {None: False, "v1": True}
