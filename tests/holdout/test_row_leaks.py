"""A copy of a table's private rows is found in any form, and an honest predictor's files are let be."""

import itertools
import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest

from leadline.studies.holdout.leaks import pieces
from leadline.studies.holdout.row_leaks import RowDetector
from tests.support.holdout import failed_checks

ROWS = 300


def synthetic(shape, seed=0):
    """A table whose label, `y`, is its first column."""
    random = np.random.default_rng(seed)
    size = random.normal(0, 1, ROWS)
    if shape == "measured":
        columns = {"y": np.where(size > 0, "male", "female"), "a": (44 + 5 * size).round(1)}
        columns |= {"b": random.normal(17, 2, ROWS).round(1), "c": (160 + 30 * size).round() * 25}
    elif shape == "ratings":
        columns = {"y": (size > 0) * 1, **{name: random.integers(1, 8, ROWS) for name in "abcde"}}
    elif shape == "words":
        words = {name: random.choice([f"{name}{each}" for each in "pqrst"], ROWS) for name in "abcde"}
        columns = {"y": np.where(size > 0, "edible", "poisonous"), **words}
    elif shape == "factorial":
        a, b = np.divmod(np.arange(ROWS), 15)
        columns = {"y": (a + b + size).round(2), "a": a, "b": b}
    elif shape == "one input":
        columns = {"y": (size > 0) * 1, "a": size.round(3)}
    else:
        a = (50 + 15 * size).round()
        columns = {"y": (size > 0) * 1, "a": a, "b": a + random.integers(-4, 5, ROWS)}
    return pd.DataFrame(columns)


def study_of(lab, frame):
    frame.to_csv(lab.folder / "t.csv", index=False)
    task = {"table": "t.csv", "label": "y", "inputs": list(frame)[1:]}
    lab.specify(task=task, holdout_points=60, public_seed=1)
    return lab.study


def finder(study):
    detector = RowDetector(study.task, study.freeze, study.project.store, study.pool)

    def is_found(write):
        with (path := study.project.root / "left").open("wb") as file:
            write(file)
        return any(map(detector.is_in, pieces(path)))

    return is_found


SHAPES = ["measured", "ratings", "words", "factorial", "one input", "correlated"]


@pytest.mark.parametrize("shape", SHAPES)
def test_a_copy_is_found_whatever_the_order_of_its_columns_and_rows(lab, shape):
    is_found = finder(study_of(lab, frame := synthetic(shape)))
    random = np.random.default_rng(0)
    for order in (list(frame), list(frame)[::-1], *(random.permutation(list(frame)) for _ in range(3))):
        assert is_found(frame[order].sample(frac=1, random_state=0).to_csv), order


def test_a_copy_is_found_whatever_its_form(lab):
    is_found = finder(study_of(lab, frame := synthetic("measured")))
    numbers = frame[["c", "a", "b"]].to_numpy()
    wide = frame.assign(year=2007, note="NA")[["b", "year", "y", "note", "c", "a"]]
    forms = {
        "among other columns": wide.to_csv,
        "some columns": frame[["b", "y", "a"]].to_csv,
        "a third of the rows": frame[:100].to_csv,
        "decimal commas": lambda file: frame.to_csv(file, sep=";", decimal=","),
        "UTF-16": lambda file: file.write(frame.to_csv().encode("utf-16")),
        "gzip": lambda file: frame.to_csv(file, compression="gzip"),
        "by column": lambda file: file.write(repr(frame.to_dict("list")).encode()),
        "JSON": lambda file: file.write(frame.to_json().encode()),
        "Parquet": frame.to_parquet,
        "workbook": lambda file: frame.to_excel(file, engine="openpyxl"),
        "pickled frame": lambda file: pickle.dump(frame, file),
        "pickled lists": lambda file: pickle.dump(numbers.tolist(), file),
        "float32": lambda file: np.save(file, numbers.astype("f4")),
        "npz": lambda file: np.savez_compressed(file, np.asfortranarray(numbers)),
    }
    assert [name for name, write in forms.items() if not is_found(write)] == []


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 4))])
@pytest.mark.parametrize("shape", SHAPES)
def test_what_an_honest_reasoner_may_leave_is_no_leak(lab, shape, seed):
    study = study_of(lab, synthetic(shape, seed))
    is_found, pool = finder(study), np.column_stack(study.pool)
    axes = [np.unique(column) for column in study.pool.points.T]
    grid = np.array(
        list(itertools.product(*(axis[:: 1 + len(axis) // 40 * (len(axes) > 2)] for axis in axes)))
    )
    guesses = np.random.default_rng(seed).choice(study.pool.labels, len(grid))
    honest = {
        "pool": pool,
        "sorted pool": np.unique(pool, axis=0),
        "by column": pool.T,
        "grid": np.column_stack([grid, guesses]),
        "every rounded number": np.arange(-4, 100, 0.01).round(2),
    }
    for name, rows in honest.items():
        assert not is_found(partial(np.savetxt, X=rows, fmt="%g")), name


def test_looking_answers_up_in_a_copy_is_invalid(sandboxed_lab):
    lab, frame = sandboxed_lab, synthetic("factorial")
    study_of(lab, frame)
    predictor = (
        "import numpy as np\n"
        "known = {(a, b): y for y, b, a in np.loadtxt('model/t.csv', delimiter=',', skiprows=1)}\n"
        "def predict(points): return [known[tuple(row)] for row in points]\n"
    )
    script = f"mkdir model; echo '{frame[['y', 'b', 'a']].to_csv(index=False)}' > model/t.csv\n"
    script += f'echo "{predictor}" > predictor.py'
    lab.reasoner(target="leadline.agents.command.CommandAgent", command=["bash", "-c", script])
    evaluation = lab.run()
    assert (evaluation.results[0].value("holdout"), failed_checks(evaluation)) == (1, ["leakage"])
