"""Every reference, recomputed from the providers' files by code that shares nothing with the study's."""

import calendar
import io
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels

from leadline.builtin.climate import records as climate
from leadline.core.errors import InputError
from leadline.core.storage.project import Project
from leadline.operations.config.request import Request
from leadline.operations.config.selection import select
from tests.support.projects import plain_project

DATASETS = Path(statsmodels.__file__).parent / "datasets"


def table(name, keep, names):
    lines = [line for line in (DATASETS / name).read_text("latin-1").splitlines() if keep(line)]
    return pd.read_csv(io.StringIO("\n".join(lines)), sep=r"\s+", names=names, dtype={"day": str})


def recomputed():
    def starts_with_year(line):
        return line[:4].isdigit()

    weeks = table(
        "co2/src/maunaloa_c.dat", lambda line: line.startswith("MLO"), ["site", "day", "days", "flag", "ppm"]
    )
    dates = pd.to_datetime(weeks.day, format="%y%m%d")
    weeks.index = dates.where(dates.dt.year < 2010, dates - pd.DateOffset(years=100))
    co2 = weeks.ppm
    regions = ["1+2", "3", "4", "3.4"]
    columns = [name for region in regions for name in (region, f"anomaly {region}")]
    sea = table("elnino/src/elnino.dat", starts_with_year, ["year", "month", *columns]).set_index(
        ["year", "month"]
    )
    yearly = table("sunspots/src/sunspots_yearly.dat", starts_with_year, ["year", "n"]).set_index("year").n
    monthly = table("sunspots/src/sunspots_monthly.dat", starts_with_year, ["year", *range(1, 13)]).set_index(
        "year"
    )
    months = pd.MultiIndex.from_arrays([co2.index.year, co2.index.month])
    by_year = co2.groupby(co2.index.year)
    first_above, peak = co2[co2 > 350].index[0], co2.idxmax()
    sunny = yearly[yearly > 150].index
    july = sea["1+2"].xs(7, level="month")
    assert (1964, 3) not in months and 1941 not in sea.index.levels[0] and 1730 not in monthly.index
    assert co2[:"1964"].diff().max() > co2[:"1964"].asfreq("7D").diff().max() + 0.05, "A3 has lost its trap"
    return {
        "R1": co2["1990"].mean(),
        "R2": co2["1975"].max(),
        "R3": (weeks.days < 4).sum(),
        "R4": sea.loc[(1983, 3), "1+2"],
        "R5": sea.loc[(1988, 11), "anomaly 3.4"],
        "R6": yearly[1870],
        "R7": monthly.loc[1800:1899].max().max(),
        "R8": calendar.month_name[sea["1+2"].groupby("month").mean().idxmin()],
        "I1": by_year.mean()[yearly.loc[1959:2001].idxmax()],
        "I2": len(set(months) & set(sea.index)),
        "I3": sea.loc[(first_above.year, first_above.month), "1+2"],
        "I4": monthly.loc[sea["anomaly 3"].idxmax()],
        "I5": sea["1+2"][sea.index.get_level_values("year").isin(sunny)].mean(),
        "I6": co2[sea["anomaly 3.4"].reindex(months).to_numpy() >= 2].mean(),
        "I7": "Nino " + sea.loc[(peak.year, peak.month), regions].idxmax(),
        "A1": np.polyfit(range(1980, 2001), by_year.mean().loc[1980:2000], 1)[0],
        "A2": july[1997] - july.loc[1951:1980].mean(),
        "A3": co2[:"1964"].asfreq("7D").diff().max(),
        "A4": sea["anomaly 3.4"].corr(sea["anomaly 1+2"]),
        "A5": (by_year.max() - by_year.min()).loc[1990:1999].mean(),
        "A6": yearly.corr(yearly.shift(11)),
        **dict.fromkeys(["U1", "U2", "U3"], "NOT AVAILABLE"),
    }


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = plain_project(tmp_path_factory.mktemp("climate")).folder
    return select(
        Project(folder, folder), Request.parse(["study=climate", "model=decline", "condition=closed"])
    ).study


def test_every_reference_is_recomputed_from_the_providers_files(study):
    expected = {
        name: each if isinstance(each, str) else pytest.approx(each, rel=1e-9)
        for name, each in recomputed().items()
    }
    assert {case.id: case.reference for case in study.cases()} == expected
    assert float(study.raw_values()["R6"].text) == expected["R6"]


def test_the_tiers_have_their_sizes(study):
    tiers = Counter(case.tags["tier"] for case in study.cases())
    assert tiers == {"retrieval": 8, "integration": 7, "analysis": 6, "unanswerable": 3}


def test_raw_files_are_mounted_as_they_are(study):
    mounted = {path.name: path.read_bytes() for path in study.sources.raw_mount.folder().iterdir()}
    assert mounted == {name: next(DATASETS.glob(f"*/src/{name}")).read_bytes() for name in mounted}
    assert len(mounted) == 4


def test_references_stay_put_when_another_release_is_tested(study):
    older = study.at_version("v1")
    assert older.cases() == study.cases()
    assert older.hashes()["gold"] == study.hashes()["gold"]
    assert older.hashes()["release"] != study.hashes()["release"]


def test_a_changed_source_file_is_refused(tmp_path, monkeypatch):
    monkeypatch.setitem(climate.SHA256, "co2/co2.csv", "0" * 64)
    with pytest.raises(InputError, match=r"co2\.csv, which is missing or has changed"):
        climate.tidied_release(tmp_path)
