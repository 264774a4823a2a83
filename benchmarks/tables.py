"""Times `leadline diff table` against datacompy on two synthetic tables with a known difference.

    python benchmarks/tables.py --peer-python PATH [--rows 5000000] [--runs 1] [--folder DIR]

PATH is a Python that has datacompy and pyarrow. Each tool runs as a process of its own, and is charged for
all of it: imports, reading both files and comparing. The tools take turns.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path
from statistics import median

import click
import duckdb

KEY = ["datetime_UTC", "site_id", "depth_m", "replicate"]
FORMATS = ("parquet", "csv")

# 40 sites with 5 sensors each report every 15 minutes. One depth in 20 and one replicate in 10 are null, and
# every hundredth row repeats the key of the row before it.
ROWS = """
CREATE VIEW readings AS
WITH numbered AS (SELECT range AS row, range - (range % 100 = 99)::INT AS slot FROM range({rows}))
SELECT
    row,
    TIMESTAMP '2019-01-01' + INTERVAL 15 MINUTE * (slot // 200) AS datetime_UTC,
    'plot_' || slot % 200 // 5 AS site_id,
    if(slot % 20 = 4, NULL, 0.1::DOUBLE * (1 + slot % 5)) AS depth_m,
    if(slot % 10 = 6, NULL, 1 + slot % 2)::INT AS replicate,
    true AS is_timeseries,
    15::DOUBLE AS interval_min,
    hash(row, 'volumetric') % 50000 / 100000 AS volumetric_water_content_m3_m3,
    if(row % 3 = 0, hash(row, 'gravimetric') % 40000 / 100000, NULL) AS gravimetric_water_content_gH2O_gs,
    if(row % 2 = 0, hash(row, 'potential') % 150000 / -100, NULL) AS water_potential_kPa
FROM numbered
"""
GOLD = "SELECT * EXCLUDE row FROM readings"
# Shuffled, with noise below the tolerance. Of 1,000 rows one is dropped, one added and five wrong.
CANDIDATE = """
SELECT * EXCLUDE row FROM (
    SELECT * REPLACE (
        volumetric_water_content_m3_m3 + if(row % 200 = 42, 0.1, 1e-9) AS volumetric_water_content_m3_m3
    ) FROM readings WHERE row % 1000 <> 7
    UNION ALL
    SELECT * REPLACE ('new_' || site_id AS site_id) FROM readings WHERE row % 1000 = 13
) ORDER BY hash(row, site_id)
"""
DATACOMPY = """
import json, sys
import datacompy, pandas
gold, candidate, *key = sys.argv[1:]
read = pandas.read_parquet if gold.endswith(".parquet") else pandas.read_csv
found = datacompy.PandasCompare(read(gold), read(candidate), join_columns=key, abs_tol=1e-6, rel_tol=1e-6)
matched = len(found.intersect_rows)
print(json.dumps({"matched_rows": matched, "unequal_rows": matched - int(found.count_matching_rows())}))
"""


def write_tables(folder: Path, rows: int) -> None:
    with duckdb.connect() as connection:
        connection.execute("SET enable_progress_bar = false")
        connection.execute(ROWS.format(rows=rows))
        for name, query in (("gold", GOLD), ("candidate", CANDIDATE)):
            parquet = str(folder / f"{name}-{rows}.parquet")
            connection.sql(query).write_parquet(parquet)
            connection.read_parquet(parquet).write_csv(str(folder / f"{name}-{rows}.csv"))


def measure(command: list[str]) -> dict[str, float]:
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    found = json.loads(output)
    return {
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
        "peak_mb": round(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6),
        "matched_rows": found["matched_rows"],
        "unequal_rows": found["unequal_rows"],
    }


def take_turns(
    files: list[str], peer_python: str | None, truth: dict[str, int]
) -> Iterator[tuple[str, dict[str, float]]]:
    ours = measure([sys.executable, "-m", "leadline", "diff", "table", *files, "--json"])
    yield "leadline", ours
    if not truth.items() <= ours.items():
        raise click.ClickException("Leadline's counts are wrong.")
    if peer_python:
        peer = measure([peer_python, "-c", DATACOMPY, *files, *KEY])
        yield "datacompy", peer | {"cpu_ratio": round(ours["cpu_seconds"] / peer["cpu_seconds"], 2)}


@click.command(help=__doc__)
@click.option("--rows", default=5_000_000, help="A multiple of 1,000.")
@click.option("--runs", default=1, type=click.IntRange(min=1), help="With several, medians follow.")
@click.option("--peer-python", type=click.Path(exists=True), help="Without it, only Leadline runs.")
@click.option(
    "--folder", type=click.Path(exists=True, path_type=Path), help="Keeps the tables for next time."
)
def main(rows: int, runs: int, peer_python: str | None, folder: Path | None) -> None:
    if rows <= 0 or rows % 1000:
        raise click.BadParameter("must be a positive multiple of 1,000", param_hint="--rows")
    truth = {"matched_rows": rows - rows // 1000, "unequal_rows": rows // 200}
    click.echo(json.dumps({"tool": "truth", **truth}))
    with tempfile.TemporaryDirectory() as scratch:
        folder = folder or Path(scratch)
        if not (folder / f"candidate-{rows}.csv").exists():
            # In a process of its own, since a child's peak memory starts at that of its parent.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(write_tables, folder, rows).result()
        measured = defaultdict(list)
        for _, extension in product(range(runs), FORMATS):
            files = [str(folder / f"{name}-{rows}.{extension}") for name in ("gold", "candidate")]
            for tool, figures in take_turns(files, peer_python, truth):
                click.echo(json.dumps({"tool": tool, "format": extension, **figures}))
                measured[tool, extension].append(figures)
    for (tool, extension), found in measured.items() if runs > 1 else ():
        medians = {name: median(figures[name] for figures in found) for name in found[0]}
        click.echo(json.dumps({"tool": tool, "format": extension, "median_of": runs, **medians}))


if __name__ == "__main__":
    main()
