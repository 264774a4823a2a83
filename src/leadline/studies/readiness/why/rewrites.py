"""What is written by mistake for each of SQL's operators and functions."""

from typing import Any

from sqlglot import exp

SPREADS = (exp.Stddev, exp.StddevSamp, exp.StddevPop, exp.Variance, exp.VariancePop)
QUANTILES = (exp.PercentileCont, exp.PercentileDisc, exp.Quantile)

REWRITES: list[tuple[str, Any, list[str]]] = [
    ("filter_edge", exp.LT, ["{0} <= {1}", "{0} <= CAST({1} AS DATE) - 1"]),
    ("filter_edge", exp.LTE, ["{0} < {1}"]),
    ("filter_edge", exp.GT, ["{0} >= {1}"]),
    ("filter_edge", exp.GTE, ["{0} > {1}"]),
    ("filter_edge", exp.Between, ["{0} > {1} AND {0} <= {2}", "{0} >= {1} AND {0} < {2}"]),
    ("filter_edge", exp.Between, ["{0} > {1} AND {0} < {2}", "{0} BETWEEN {1} AND {2} + 1"]),
    ("filter_dropped", exp.Between, ["{0} >= {1}", "{0} <= {2}"]),
    ("filter_changed", (exp.LT, exp.LTE), ["{0} > {1}", "{0} >= {1}", "{0} = {1}"]),
    ("filter_changed", (exp.GT, exp.GTE), ["{0} < {1}", "{0} <= {1}", "{0} = {1}"]),
    ("filter_changed", exp.Between, ["{0} IN ({1}, {2})"]),
    ("filter_changed", exp.Or, ["{0}", "{1}", "{0} AND {1}"]),
    ("nulls_dropped", exp.NullSafeNEQ, ["{0} <> {1}"]),
    ("nulls_dropped", exp.Coalesce, ["{0}"]),
    ("nulls_counted", exp.NEQ, ["{0} IS DISTINCT FROM {1}"]),
    ("aggregate", exp.Avg, ["median({0})", "sum({0})", "max({0})", "min({0})"]),
    ("aggregate", exp.Median, ["avg({0})", "quantile_disc({0}, 0.5)"]),
    ("aggregate", exp.Sum, ["avg({0})", "count({0})", "max({0})"]),
    ("aggregate", exp.Max, ["min({0})", "avg({0})", "sum({0})", "first({0})", "last({0})"]),
    ("aggregate", exp.Min, ["max({0})", "avg({0})", "first({0})"]),
    ("aggregate", SPREADS, ["stddev_samp({0})", "stddev_pop({0})", "var_samp({0})", "var_pop({0})"]),
    ("aggregate", QUANTILES, ["quantile_disc({0}, {1})", "quantile_cont({0}, 1 - {1})"]),
    ("aggregate", (exp.Corr, exp.RegrSlope), ["corr({0}, {1})", "regr_r2({0}, {1})", "regr_slope({0}, {1})"]),
    ("order", (exp.ArgMax, exp.ArgMin), ["arg_min({0}, {1})", "arg_max({0}, {1})"]),
    (
        "formula",
        exp.Sub,
        ["{1} - {0}", "abs({0} - {1})", "{0} / {1}", "1 - {1} / {0}", "100 * ({0} / {1} - 1)"],
    ),
    ("formula", exp.Mul, ["{0} / {1}"]),
    ("formula", exp.Div, ["{1} / {0}", "{0} * {1}", "{0} - {1}", "{0} / ({0} + {1})"]),
    ("formula", (exp.RegrSlope, exp.RegrIntercept), ["regr_slope({1}, {0})"]),
    ("formula", (exp.Ln, exp.Log), ["ln({0})", "log10({0})", "ln(1 + {0})", "log10(1 + {0})"]),
    ("formula", (exp.Round, exp.Floor, exp.Ceil), ["round({0})", "floor({0})", "ceil({0})"]),
]
"""The kind of slip, the nodes that it befalls, and what stands in their place. {0} is the first operand."""
