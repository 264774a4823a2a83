import numpy as np
import pytest

from leadline.stats.mixed import Observation, fit_mixed


def planted(seed=1, sizes=(6, 2, *[3] * 11), cluster_sd=0.1, dataset_sd=0.1, repeats=3, noise=0.03):
    """End-to-end costs 0.2, and a unit of similarity gains 0.5."""
    random = np.random.default_rng(seed)
    rows = []
    for cluster, size in enumerate(sizes):
        shared = random.normal(0, cluster_sd)
        for dataset in range(size):
            similarity, own = random.random(), random.normal(0, dataset_sd)
            for mode, effect in (("oracle", 0.0), ("end-to-end", -0.2)):
                level = 0.4 + 0.5 * similarity + shared + own + effect + random.normal(0, 0.05)
                values = level + random.normal(0, noise, repeats)
                rows += [Observation(v, mode, similarity, str(dataset), f"c{cluster}") for v in values]
    return rows


def test_planted_effects_and_variances_are_recovered():
    fit = fit_mixed(planted())
    assert (fit.status, fit.notes) == ("converged", ())
    for name, truth in {"intercept": 0.4, "mode=end-to-end": -0.2, "similarity": 0.5}.items():
        assert not fit.effects[name].excludes(truth)
        assert fit.effects[name].excludes(0)
    assert fit.effects["mode=end-to-end"].value == pytest.approx(-0.2, abs=0.03)
    for name, sd in {"cluster": 0.1, "dataset": 0.1, "residual": 0.053}.items():
        assert fit.variances[name] ** 0.5 == pytest.approx(sd, rel=0.5)


def test_copies_of_a_run_are_no_further_evidence():
    once = planted(repeats=1)
    first, second = (fit_mixed(rows).effects["mode=end-to-end"] for rows in (once, once * 5))
    assert (second.low, second.high) == pytest.approx((first.low, first.high))


def test_the_reference_mode_can_be_chosen_and_names_stay_text():
    rows = [row._replace(mode=f"{row.mode} + 1/0") for row in planted()]
    fit = fit_mixed(rows, reference="end-to-end + 1/0")
    assert fit.effects["mode=oracle + 1/0"].value == pytest.approx(0.2, abs=0.03)


def test_a_vanishing_variance_is_called_singular():
    rows = planted(cluster_sd=0)
    means = {c: np.mean([r.value - r.similarity / 2 for r in rows if r.cluster == c]) for *_, c in rows}
    fit = fit_mixed([row._replace(value=row.value - means[row.cluster]) for row in rows])
    assert fit.status == "singular"
    assert "no cluster variance" in fit.notes[-1]


def test_a_fit_that_stops_early_gives_no_effects(monkeypatch):
    from statsmodels.regression.mixed_linear_model import MixedLM

    whole = MixedLM.fit
    monkeypatch.setattr(MixedLM, "fit", lambda model, **options: whole(model, maxiter=1, **options))
    fit = fit_mixed(planted())
    assert (fit.status, fit.effects) == ("not converged", {})


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        ([], "needs 3 clusters"),
        (planted(sizes=(3, 3)), "there are 2"),
        ([row._replace(value=float(row.mode == "oracle")) for row in planted()], "do not vary"),
    ],
)
def test_data_that_cannot_be_fitted_say_why(rows, reason):
    fit = fit_mixed(rows)
    assert fit.status == "not fitted"
    assert reason in fit.notes[0]


def test_terms_that_the_data_cannot_tell_apart_are_left_out_with_a_note():
    fit = fit_mixed([row._replace(similarity=0.5) for row in planted(sizes=[1] * 13)])
    assert set(fit.effects) == {"intercept", "mode=end-to-end"}
    assert set(fit.variances) == {"cluster", "residual"}
    assert [note.split(" is left out")[0] for note in fit.notes] == ["Similarity", "The dataset term"]


@pytest.mark.parametrize("values", [(1, 1, 0), (0.2, 0.9, 0.4, 0.7, 0.1)])
def test_one_score_in_each_cluster_is_not_fitted(values):
    rows = [Observation(value, "alone", 0.5, f"d{n}", f"c{n}") for n, value in enumerate(values)]
    fit = fit_mixed(rows)
    assert (fit.status, fit.effects) == ("not fitted", {})
