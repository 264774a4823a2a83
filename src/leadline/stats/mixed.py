"""The mixed-effects model `value ~ mode + similarity + (1|dataset) + (1|cluster)`, on statsmodels."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, Literal, NamedTuple

import numpy as np

from leadline.core.grouping import grouped
from leadline.stats.intervals import Array, Estimate, student_quantile

FEWEST_CLUSTERS = 3
SINGULAR_SHARE = 0.01
"""A variance under this share of the total counts as zero."""
SMALLEST_MARGIN = 1e-5
"""So does an interval's margin under this share of the scores' range."""


class Observation(NamedTuple):
    value: float
    mode: str
    similarity: float
    dataset: str
    cluster: str


@dataclass(frozen=True)
class MixedFit:
    status: Literal["converged", "singular", "not converged", "not fitted"]
    effects: dict[str, Estimate] = field(default_factory=dict)
    """`intercept`, `similarity`, and `mode=NAME` for each mode's difference from the reference mode."""
    variances: dict[str, float] = field(default_factory=dict)
    """`cluster`, `dataset` and `residual`."""
    notes: tuple[str, ...] = ()
    """Sentences for the report: why the status is what it is, and which terms were left out."""


def fit_mixed(observations: Iterable[Observation], reference: str | None = None) -> MixedFit:
    """Fit by REML. `reference` is the mode that others are set against; by default, the first given.

    The repeats of a dataset and mode are averaged first. As separate rows they would count as independent
    evidence on the mode's effect, whose interval is then far too narrow if that effect varies by dataset.
    """
    rows = _without_repeats(observations)
    clusters = len({row.cluster for row in rows})
    if clusters < FEWEST_CLUSTERS:
        return _not_fitted(f"The model needs {FEWEST_CLUSTERS} clusters, and there are {clusters}.")
    terms, notes = _fixed_terms(rows, reference or rows[0].mode)
    values, design = np.array([row.value for row in rows]), np.column_stack(list(terms.values()))
    if np.allclose(design @ np.linalg.lstsq(design, values)[0], values, rtol=0, atol=1e-9):
        return _not_fitted("The scores do not vary beyond the fixed effects, so there is nothing to fit.")
    if len(rows) <= max(clusters, len(terms) + 1):
        return _not_fitted(
            "There are too few scores within clusters to tell their variance from the residual."
        )
    nested = clusters < len({(row.cluster, row.dataset) for row in rows}) < len(rows)
    if not nested:
        notes.append("The dataset term is left out, as these data cannot tell it from cluster and residual.")
    try:
        fit = _fit(rows, list(terms.values()), nested)
    except (np.linalg.LinAlgError, ValueError) as fault:
        return MixedFit("not converged", notes=(*notes, f"The model did not converge: {fault}."))
    return _described(fit, list(terms), clusters, notes)


def _not_fitted(reason: str) -> MixedFit:
    return MixedFit("not fitted", notes=(reason,))


def _without_repeats(observations: Iterable[Observation]) -> list[Observation]:
    repeats = grouped(observations, lambda row: (row.cluster, row.dataset, row.mode))
    return [
        same[0]._replace(value=fmean(r.value for r in same), similarity=fmean(r.similarity for r in same))
        for same in repeats.values()
    ]


def _fixed_terms(rows: Sequence[Observation], reference: str) -> tuple[dict[str, Array], list[str]]:
    modes = dict.fromkeys(row.mode for row in rows)
    if reference not in modes:
        raise ValueError(f"No observation has the reference mode '{reference}'.")
    terms = {"intercept": np.ones(len(rows))}
    terms |= {f"mode={m}": np.array([float(r.mode == m) for r in rows]) for m in modes if m != reference}
    similarity = np.array([row.similarity for row in rows], dtype=float)
    if np.linalg.matrix_rank(np.column_stack([*terms.values(), similarity])) > len(terms):
        return {**terms, "similarity": similarity}, []
    return terms, ["Similarity is left out, as it does not vary within a mode."]


def _fit(rows: Sequence[Observation], columns: Sequence[Array], nested: bool) -> Any:
    import pandas as pd
    from statsmodels.regression.mixed_linear_model import MixedLM

    # The user's names stay out of the formula, which is evaluated as code.
    fixed = {f"x{place}": column for place, column in enumerate(columns)}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It warns on any variance under 0.01, whatever the scale.
        model = MixedLM.from_formula(
            "value ~ 0 + " + " + ".join(fixed),
            pd.DataFrame(rows).assign(**fixed),
            groups="cluster",
            re_formula="1",  # Without it, a `vc_formula` silently replaces the cluster's variance.
            vc_formula={"dataset": "0 + C(dataset)"} if nested else None,
        )
        try:
            fit = model.fit(method=["lbfgs", "powell"])
        except np.linalg.LinAlgError:  # L-BFGS can step onto a variance of exactly zero.
            fit = model.fit(method="powell")
        fit.bse_fe  # noqa: B018 (computed lazily, with warnings of its own)
    return fit


def _described(fit: Any, names: Sequence[str], clusters: int, notes: Sequence[str]) -> MixedFit:
    values, margins = np.asarray(fit.fe_params), student_quantile(clusters) * np.asarray(fit.bse_fe)
    if not (fit.converged and np.isfinite([*values, *margins]).all()):
        return MixedFit(
            "not converged", notes=(*notes, "The model did not converge, so it gives no effects.")
        )
    if margins.min() < SMALLEST_MARGIN * np.ptp(fit.model.endog):
        return MixedFit(
            "singular",
            notes=(*notes, "The fit is singular: its intervals have no width, so it gives no effects."),
        )
    effects = {
        name: Estimate(float(value), float(value - margin), float(value + margin), int(fit.nobs), clusters)
        for name, value, margin in zip(names, values, margins, strict=True)
    }
    variances = {"cluster": float(np.asarray(fit.cov_re)[0, 0])}
    variances |= {"dataset": float(fit.vcomp[0])} if len(fit.vcomp) else {}
    variances["residual"] = float(fit.scale)
    vanished = [name for name, part in variances.items() if part < SINGULAR_SHARE * sum(variances.values())]
    if not vanished:
        return MixedFit("converged", effects, variances, tuple(notes))
    note = f"The fit is singular: it finds almost no {' or '.join(vanished)} variance. Read it with care."
    return MixedFit("singular", effects, variances, (*notes, note))
