"""A year of weekly releases: what the commands cost at the third and at the last, and what is stored.

    python -m benchmarks.weekly_releases [--weeks 52] [--rows 1000000] [--questions 250] [--no-trials]

The data is synthetic. One folder is overwritten each week: a large table stays, and a small one gains a row.
"""

import json
import logging
import sys
import tempfile
from pathlib import Path
from typing import Any

import click
import duckdb

import leadline
from benchmarks.meter import measure
from leadline.core.disk.files import remove_folder

THIRD = 3
ON_SMALL_TABLE = 10
"""Every tenth question reads the table that changes. The week's row moves the first one's reference."""
ORACLE = ("model=oracle", "condition=release", "tracking=off")


def write_tows(export: Path, rows: int, stations: int) -> None:
    export.mkdir(parents=True)
    tows = f"""SELECT n AS tow, 's' || n % {stations} AS station, n * 7919 % 1009 AS eggs,
        n * 104729 % 5003 AS depth FROM range({rows}) AS numbers(n)"""
    duckdb.sql(tows).write_csv(str(export / "tows.csv"))


def write_visits(export: Path, week: int, stations: int) -> None:
    rows = [f"s{n},0,{n + 1}\n" for n in range(stations)] + [f"s0,{each + 1},5\n" for each in range(week)]
    (export / "visits.csv").write_text("station,week,hours\n" + "".join(rows))


def write_questions(path: Path, count: int) -> None:
    def question(n: int) -> dict[str, object]:
        table, column = ("tows", "eggs") if n % ON_SMALL_TABLE else ("visits", "hours")
        return {
            "id": f"Q{n}",
            "tier": "retrieval",
            "kind": "number",
            "tol": {"abs": 0},
            "text": f"What is the total of {column} at station s{n}?",
            "sql": f"select sum({column}) from {table} where station = 's{n}'",
        }

    path.write_text(json.dumps({"questions": [question(n) for n in range(count)]}))


def megabytes(*folders: Path) -> float:
    """A file with several hard links counts once."""
    states = [file.stat() for folder in folders for file in folder.rglob("*") if file.is_file()]
    return sum({state.st_ino: state.st_size for state in states}.values()) / 1e6


def measured(project: Path, name: str, *words: object) -> Any:
    cost, output = measure(["leadline", *name.split(), *words, "--json"], project)
    click.echo(f"  {name:14}{cost}")
    return json.loads(output)


def push(project: Path, remote: Path) -> float:
    """The megabytes that the remote gains."""
    before = megabytes(remote)
    measure(["dvc", "repro", "-q", "--single-item", "plan"], project)
    measure(["dvc", "push", "-q", "plan"], project)
    return megabytes(remote) - before


def read_the_year(project: Path, week: int, trials: bool) -> None:
    if len(moves := measured(project, "references")) != week - 1:
        sys.exit(f"{len(moves)} references have moved, not {week - 1}.")
    if trials:
        if len(points := measured(project, "history", *ORACLE[:2])["points"]) != week:
            sys.exit(f"The history has {len(points)} points, not {week}.")
        measured(project, "report", *ORACLE[:2])


@click.command(help=__doc__)
@click.option("--weeks", type=click.IntRange(THIRD + 1), default=52)
@click.option("--rows", default=1_000_000)
@click.option("--questions", default=250)
@click.option("--trials/--no-trials", default=True, help="Run the oracle weekly, for `history` and `report`.")
@click.option("--keep", type=click.Path(path_type=Path), help="A new folder in which to leave the project.")
def main(weeks: int, rows: int, questions: int, trials: bool, keep: Path | None) -> None:
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        export, project, remote, asked = (
            Path(keep or scratch, name).absolute() for name in ("export", "project", "remote", "q.yml")
        )
        write_tows(export, rows, questions)
        write_visits(export, 1, questions)
        write_questions(asked, questions)
        measure(
            ["leadline", "init", project, "--questions", asked, "--release", f"w1={export}"], export.parent
        )
        measure(["dvc", "remote", "add", "-d", "shared", remote], project)
        for week in range(1, weeks + 1):
            name, is_measured = f"w{week}", week in (THIRD, weeks)
            if week > 1:
                write_visits(export, week, questions)
                if is_measured:
                    click.echo(f"Release {week}")
                    measured(project, "release add", name, export)
                else:
                    leadline.add_release(name, export, project=project)
                leadline.decide_references(None, reason="grown", why="A week's visits", project=project)
            if trials:
                leadline.run(*ORACLE, project=project)
            if is_measured:
                read_the_year(project, week, trials)
            elif trials and week + 1 in (THIRD, weeks):
                # A team reads its history every week. The weeks before are left out, as they add nothing.
                click.echo(f"Release {week}, with none of its scores in the cache")
                remove_folder(project / ".leadline/cache/scores")
                measured(project, "history", *ORACLE[:2])
            if week == weeks - 1:
                click.echo(f"The first push, of {week} releases, sends {push(project, remote):.2f} MB")
        click.echo(f"The last release's push sends {push(project, remote):.2f} MB")
        kept = [project / each for each in ("data", ".dvc/cache", ".leadline/releases", ".leadline/cache")]
        click.echo(f"One release is {megabytes(export):.1f} MB. Without trials, the project holds:")
        for folder in kept:
            click.echo(f"  {folder.relative_to(project)!s:20}{megabytes(folder):7.1f} MB")
        click.echo(f"  {'in all':20}{megabytes(*kept):7.1f} MB")


if __name__ == "__main__":
    main()
