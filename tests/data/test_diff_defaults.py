"""What `diff table` takes for equal where no schema says."""

import duckdb
import pytest

import leadline


def compare(folder, gold, candidate, schema=None):
    for name, values in (("gold", gold), ("candidate", candidate)):
        (folder / f"{name}.csv").write_text("id,x\n" + "".join(f"{n},{x}\n" for n, x in enumerate(values)))
    if schema:
        (folder / "schema.yaml").write_text(f"version: 1\nkey: [id]\n{schema}\n")
    return leadline.compare_tables(
        folder / "gold.csv", folder / "candidate.csv", key="id", schema=schema and folder / "schema.yaml"
    )


@pytest.mark.parametrize(("scale", "origin"), [(1, 0), (1e-12, 0), (1e12, 0), (1e3, 1.7e9), (1e-3, -273.15)])
@pytest.mark.parametrize(("error", "is_equal"), [(1e-8, True), (1e-4, False)])
def test_the_verdict_does_not_depend_on_unit_or_origin(tmp_path, scale, origin, error, is_equal):
    gold = [1 / 7, 9 / 7, 16 / 7, 31 / 7]
    candidate = [gold[0] + error, *gold[1:]]
    sides = ([origin + scale * x + 0.5 * bool(origin) for x in side] for side in (gold, candidate))
    assert compare(tmp_path, *sides).equal == is_equal


@pytest.mark.parametrize(
    ("gold", "candidate", "is_equal"),
    [
        ([1700000000.5, 1700003600.5], [1700001500.5, 1700003600.5], False),
        ([2e-10, 2e-10], [2e-7, 2e-10], False),
        ([2e-10, 5e-10, -9999], [2e-7, 5e-10, -9999], False),
        ([0.1, 0.2, 0.3, 0.4, 1e20], [0.11, 0.2, 0.3, 0.4, 1e20], False),
        ([1, 10**12], [2, 10**12], False),
        ([0.3, 0.3], [0.1 + 0.2, 0.3], True),
        ([0, 0.5], [1e-17, 0.5], True),
    ],
)
def test_outliers_and_constant_columns_do_not_widen_the_tolerance(tmp_path, gold, candidate, is_equal):
    assert compare(tmp_path, gold, candidate).equal == is_equal


@pytest.mark.parametrize(
    ("schema", "is_equal"),
    [
        ("tolerance: {absolute: 1.0e-6}", True),
        ("columns: {id: {type: integer}, x: {type: number, tolerance: {absolute: 1.0e-6}}}", True),
        ("columns: {id: {type: integer}, x: {type: number}}", False),
    ],
)
def test_a_stated_tolerance_holds(tmp_path, schema, is_equal):
    assert compare(tmp_path, [2e-10, 5e-10], [2e-7, 5e-7], schema).equal == is_equal


def test_a_factor_near_one_shows_its_digits(tmp_path):
    (found,) = compare(tmp_path, [12.5, 480.25, 9000.5], [12.5000375, 480.25144075, 9000.5270015]).diagnoses
    assert "1 times" not in found.message
    (found,) = compare(tmp_path, [5000.5, 5001.5, 5003], [5000.520002, 5001.520006, 5003.020012]).diagnoses
    assert "1.000004 times" in found.message


@pytest.mark.parametrize(("suffix", "is_equal"), [("parquet", False), ("csv", True)])
def test_empty_text_is_not_null_where_both_files_can_tell(tmp_path, suffix, is_equal):
    gold, candidate = tmp_path / "gold.parquet", tmp_path / f"candidate.{suffix}"
    for path, flag in ((gold, "''"), (candidate, "NULL")):
        duckdb.sql(f"COPY (FROM (VALUES (1, 'ok'), (2, {flag})) t(id, flag)) TO '{path}'")
    assert leadline.compare_tables(gold, candidate, key="id").equal == is_equal
    assert leadline.compare_tables(gold, gold, key="id").equal
