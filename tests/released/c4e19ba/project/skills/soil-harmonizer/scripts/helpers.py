"""Steps that every harmonization shares. Copy this file beside harmonize.py."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

SERIES = ["site_id", "depth_m", "replicate"]
MOISTURE = ["volumetric_water_content_m3_m3", "gravimetric_water_content_gH2O_gs", "water_potential_kPa"]
COLUMNS = ["datetime_UTC", *SERIES, "is_timeseries", "interval_min", *MOISTURE]
LOCATION_COLUMNS = ["site_id", "latitude", "longitude", "source_dataset_id", "qc_flag"]


def raw_folder(identifier):
    return Path(os.environ.get("DATA_DIR", "/data"), "raw", identifier)


def to_utc(texts, time_format, zone):
    """`zone` is a name such as America/Denver, or Etc/GMT+7 for a clock that stays at UTC-7."""
    return pd.to_datetime(texts, format=time_format).dt.tz_localize(zone).dt.tz_convert("UTC")


def to_number(values, missing=(-999, -9999, -99999)):
    numbers = pd.to_numeric(values, errors="coerce")
    return numbers.mask(numbers.isin(missing))


def utm_to_degrees(easting, northing, zone):
    """Latitude and longitude from northern WGS84 UTM, by Krüger's series."""
    n = 1 / (2 * 298.257223563 - 1)
    radius = 0.9996 * 6378137 / (1 + n) * (1 + n**2 / 4 + n**4 / 64)
    betas = [n / 2 - 2 * n**2 / 3 + 37 * n**3 / 96, n**2 / 48 + n**3 / 15, 17 * n**3 / 480]
    deltas = [2 * n - 2 * n**2 / 3 - 2 * n**3, 7 * n**2 / 3 - 8 * n**3 / 5, 56 * n**3 / 15]
    plane = (northing + 1j * (easting - 500_000)) / radius
    sphere = np.asarray(plane - sum(beta * np.sin(2 * j * plane) for j, beta in enumerate(betas, 1)))
    conformal = np.arcsin(np.sin(sphere.real) / np.cosh(sphere.imag))
    latitude = conformal + sum(delta * np.sin(2 * j * conformal) for j, delta in enumerate(deltas, 1))
    longitude = np.arctan2(np.sinh(sphere.imag), np.cos(sphere.real))
    return np.degrees(latitude), np.degrees(longitude) + 6 * zone - 183


def write_tables(table, locations, identifier, is_timeseries):
    table = table.reindex(columns=COLUMNS).dropna(subset=MOISTURE, how="all")
    table = table.sort_values([*SERIES, "datetime_UTC"], ignore_index=True).assign(
        is_timeseries=is_timeseries
    )
    if is_timeseries:
        gaps = table.groupby(SERIES, dropna=False)["datetime_UTC"].diff()
        table["interval_min"] = gaps.dt.total_seconds() / 60
    table.to_csv("harmonized.csv", index=False, date_format="%Y-%m-%dT%H:%M:%SZ")
    locations = locations.assign(source_dataset_id=identifier).reindex(columns=LOCATION_COLUMNS)
    locations.drop_duplicates("site_id").to_csv("locations.csv", index=False)
