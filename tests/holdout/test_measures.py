import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import balanced_accuracy_score, r2_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from leadline.builtin.beam.task import BeamTask
from leadline.core.errors import InputError
from leadline.studies.holdout.freezing import build_sets
from leadline.studies.holdout.points import from_unit, halton, parse_samples, samples_csv, uniform
from leadline.studies.holdout.scoring import predict_nearest
from leadline.studies.holdout.spec import Spec
from leadline.studies.holdout.tasks import Samples
from tests.support.holdout import Pendulum

finite = st.floats(allow_nan=False, allow_infinity=False)


@given(st.text())
def test_halton_points_fill_every_stratum_whatever_the_secret(secret):
    points = halton(2**2 * 3**2, 2, secret)
    assert len({(int(x * 4), int(y * 9)) for x, y in points}) == 36


def test_halton_points_follow_from_the_secret_alone():
    assert halton(8, 6, "a").tolist() == halton(16, 6, "a")[:8].tolist()
    assert not np.isin(halton(64, 6, "a"), halton(64, 6, "b")).any()


@given(st.lists(st.tuples(finite, finite, finite), min_size=1, max_size=5))
def test_samples_survive_their_file_to_the_last_bit(rows):
    table = np.array(rows)
    read = parse_samples(samples_csv(Pendulum(), Samples(table[:, :2], table[:, 2])))
    assert np.column_stack(read).tolist() == table.tolist()


@given(st.lists(st.tuples(st.booleans(), st.booleans()), max_size=30))
def test_balanced_accuracy_is_scikit_learns(pairs):
    labels, predictions = np.array([*pairs, (0, 1), (1, 1)], dtype=float).T
    assert BeamTask().score(labels, predictions) == pytest.approx(
        balanced_accuracy_score(labels, predictions)
    )


@given(st.lists(st.tuples(st.floats(-1e3, 1e3), st.floats(-1e3, 1e3)), max_size=30))
def test_r_squared_is_scikit_learns(pairs):
    labels, predictions = np.array([*pairs, (0, 1), (1, 1)]).T
    assert Pendulum().score(labels, predictions) == pytest.approx(r2_score(labels, predictions))


class Thirds(Pendulum):
    kind, class_count = "classification", 3

    def simulate(self, points):
        return np.digitize(super().simulate(points), [1.8, 2.6])


@pytest.mark.filterwarnings("ignore:y_pred contains")
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), max_size=30))
def test_balanced_accuracy_is_over_the_classes_that_are_there(pairs):
    labels, predictions = np.array([*pairs, (0, 1), (2, 2)], dtype=float).T
    assert Thirds().score(labels, predictions) == pytest.approx(balanced_accuracy_score(labels, predictions))


def test_a_simulator_with_three_classes_has_each_on_its_boundary_and_no_fourth():
    spec = Spec(version="1", protocol="repeat", task={}, budgets=[9], holdout_points=9, boundary_points=10)
    assert np.bincount(build_sets(spec, Thirds(), {}, "1")["boundary"].labels.astype(int)).tolist() == [
        3,
        3,
        4,
    ]
    assert "other than a whole number from 0 to 2" in Thirds().label_problem(np.array([3.0]), 1)


def test_labels_of_one_class_give_no_score():
    assert BeamTask().score(np.ones(5), np.ones(5)) is None


@pytest.mark.parametrize(
    ("task", "peer"),
    [(BeamTask(), KNeighborsClassifier), (Pendulum(), KNeighborsRegressor), (Thirds(), KNeighborsClassifier)],
)
@pytest.mark.parametrize("size", [9, 100])
def test_the_baseline_is_scikit_learns_nine_nearest_neighbours(task, peer, size):
    known, asked = (uniform(count, len(task.inputs), count, 1) for count in (size, 200))
    training = task.labelled(from_unit(known, *task.bounds()))
    ours = predict_nearest(task, training, from_unit(asked, *task.bounds()))
    assert ours == pytest.approx(peer(9).fit(known, training.labels).predict(asked))


@pytest.mark.parametrize(
    ("simulate", "message"),
    [
        (lambda self, points: points, "one number for each of 3 rows"),
        (lambda self, points: np.full(3, np.nan), "NaN"),
        (lambda self, points: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_faulty_simulator_is_named(monkeypatch, simulate, message):
    monkeypatch.setattr(Pendulum, "simulate", simulate)
    with pytest.raises(InputError, match=f"Pendulum.simulate.*{message}"):
        Pendulum().labelled(np.ones((3, 2)))
