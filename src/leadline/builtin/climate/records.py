"""The built-in study's data, from the public-domain records that statsmodels ships.

CO2: Keeling and Whorf, Scripps Institution of Oceanography. Sea temperature: NOAA Climate Prediction Center.
Sunspots: NOAA National Geophysical Data Center.
"""

import csv
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

from leadline.core.disk.files import replacing, write_atomically
from leadline.core.errors import InputError
from leadline.core.hashing import hash_file, hash_json
from leadline.data.sql import literal

SHA256 = {
    "co2/src/maunaloa_c.dat": "3534a5022f756e0c5b18a55f07160bfb3f40a54dba76e47de9ae570daea87bdb",
    "elnino/src/elnino.dat": "334b52745a1434c677fadeed0991dc8144b7ee2058cd9af335a0ee8b8696a11e",
    "sunspots/src/sunspots_monthly.dat": "cc303d26340b6d599bc2878899f8c50c12323dc04b52a26ad047965ea2b9d2a3",
    "sunspots/src/sunspots_yearly.dat": "075ef443312538125563ad67559fea23fbcc5d1ceb7be2f51156c669f7a6313d",
    "co2/co2.csv": "16695fa2786e53414e5a6b54767a3fdf5de99cfbc68617f69d1362d92776a92f",
    "elnino/elnino.csv": "b647be00e0fd264be9764e317e6b963f35030014ecca2b21b204521716e463ad",
    "sunspots/sunspots.csv": "f67889b1d9002cd5227f0e0ef54e35b419cdd85a31279adef6f73fb41e5c0a9b",
}
SCHEMA = {
    "co2_weekly": {"date": "DATE", "co2_ppm": "DOUBLE", "days_sampled": "INTEGER"},
    "sea_temperature_monthly": {
        "year": "INTEGER",
        "month": "INTEGER",
        "region": "VARCHAR",
        "temperature_c": "DOUBLE",
        "anomaly_c": "DOUBLE",
    },
    "sunspots_yearly": {"year": "INTEGER", "sunspot_number": "DOUBLE"},
    "sunspots_monthly": {"year": "INTEGER", "month": "INTEGER", "sunspot_number": "DOUBLE"},
}
REGIONS = ("Nino 1+2", "Nino 3", "Nino 4", "Nino 3.4")

Rows = list[tuple[object, ...]]


def provider_files(cache: Path) -> Path:
    """The providers' files, byte for byte."""
    folder = cache / "climate" / "raw"
    for name in SHA256:
        copy = folder / Path(name).name
        if "/src/" in name and not (copy.exists() and hash_file(copy) == SHA256[name]):
            write_atomically(copy, _shipped(name).read_bytes())
    return folder


def tidied_release(cache: Path) -> Path:
    """From statsmodels' tidied CSVs: one sea region, no anomalies, no sampling days, no monthly sunspots."""
    tables: dict[str, Rows] = {
        "co2_weekly": [(_date(day), ppm, None) for day, ppm in _csv("co2/co2.csv") if ppm],
        "sea_temperature_monthly": [
            (year, month, REGIONS[0], value, None)
            for year, *values in _csv("elnino/elnino.csv")
            for month, value in enumerate(values, start=1)
        ],
        "sunspots_yearly": [tuple(row) for row in _csv("sunspots/sunspots.csv")],
        "sunspots_monthly": [],
    }
    return _database(tables, cache)


def full_release(cache: Path) -> Path:
    """The same schema, from the providers' files."""
    tables: dict[str, Rows] = {
        "co2_weekly": [
            (_date(("19" if day >= "58" else "20") + day), ppm, days)
            for _, day, days, _, ppm in (row for row in _fields("co2/src/maunaloa_c.dat") if row[0] == "MLO")
        ],
        "sea_temperature_monthly": [
            (year, month, region, *values[2 * place : 2 * place + 2])
            for year, month, *values in _by_year("elnino/src/elnino.dat")
            for place, region in enumerate(REGIONS)
        ],
        "sunspots_yearly": [tuple(row) for row in _by_year("sunspots/src/sunspots_yearly.dat")],
        "sunspots_monthly": [
            (year, month, value)
            for year, *values in _by_year("sunspots/src/sunspots_monthly.dat")
            for month, value in enumerate(values, start=1)
        ],
    }
    return _database(tables, cache)


def _database(tables: Mapping[str, Rows], cache: Path) -> Path:
    path = cache / "climate" / f"{hash_json([SCHEMA, tables])}.duckdb"
    if path.exists():
        return path
    import duckdb

    with replacing(path) as scratch, duckdb.connect(scratch) as database:
        for name, columns in SCHEMA.items():
            database.execute(f"CREATE TABLE {name} ({', '.join(map(' '.join, columns.items()))})")
            if rows := tables[name]:
                values = (
                    ", ".join("NULL" if each is None else literal(each) for each in row) for row in rows
                )
                database.execute(f"INSERT INTO {name} VALUES ({'), ('.join(values)})")
    return path


def _shipped(name: str) -> Path:
    package = find_spec("statsmodels")  # Not imported, which would take seconds.
    path = Path(package.origin).parent / "datasets" / name if package and package.origin else None
    if not path or not path.is_file() or hash_file(path) != SHA256[name]:
        raise InputError(
            f"The climate study needs statsmodels' file datasets/{name}, which is missing or has changed. "
            "Install the version that it was written for: pip install statsmodels==0.15.0"
        )
    return path


def _csv(name: str) -> list[list[str]]:
    return list(csv.reader(_shipped(name).read_text().splitlines()))[1:]


def _fields(name: str) -> list[list[str]]:
    return [
        line.split() for line in _shipped(name).read_text(encoding="latin-1").splitlines() if line.strip()
    ]


def _by_year(name: str) -> list[list[str]]:
    return [row for row in _fields(name) if row[0].isdigit()]


def _date(digits: str) -> str:
    return f"{digits[:4]}-{digits[4:6]}-{digits[6:]}"
