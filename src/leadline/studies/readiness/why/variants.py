"""Every way in which one slip could change a reference's SQL, given the data's own columns and values."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher, get_close_matches
from itertools import islice, pairwise, product

from sqlglot import exp

from leadline.data.sql import identifier, literal
from leadline.studies.readiness.why.edits import (
    ADDITION,
    CHANGE,
    OMISSION,
    Edit,
    Node,
    Query,
    bare,
    conjuncts,
    sql,
    with_habits,
)
from leadline.studies.readiness.why.running import Column
from leadline.studies.readiness.why.slip_kinds import Slip, slip

FLAG = re.compile(r"(?i)flag|qual|(?<![a-z])(qc|qa|ok|valid|status)(?![a-z])")
CODE = re.compile(r"-9+(\.9+|\.0)?|9{3,}(\.9+|\.0)?")
"""The usual codes for a missing value, such as -999."""
FEW = 4
"""So many of the data's other columns, values or tables are tried in each place."""
LIKE_NAME, LIKE_MEAN = 0.8, 0.1
WIDE = 50
"""A table with more columns has a like mean by chance."""
EDGES: dict[type[Node], tuple[str, str]] = {
    exp.LT: ("<=", ">"),
    exp.LTE: ("<", ">="),
    exp.GT: (">=", "<"),
    exp.GTE: (">", "<="),
}
"""Each comparison with its edge moved, and turned round."""
STATISTICS = {
    exp.Avg: ("median", "sum"),
    exp.Median: ("avg",),
    exp.Sum: ("avg", "count", "max"),
    exp.Max: ("min", "avg", "sum"),
    exp.Min: ("max", "avg"),
    exp.Stddev: ("stddev_pop", "var_samp"),
    exp.StddevSamp: ("stddev_pop", "var_samp"),
    exp.StddevPop: ("stddev_samp", "var_pop"),
    exp.Variance: ("var_pop", "stddev_samp"),
    exp.VariancePop: ("var_samp", "stddev_pop"),
}
FACTORS = (10, 100, 1e3, 1e6, 60, 24, 3600, 0.3048, 1.852, 1.609344)
CONVERSIONS = (
    *((each, 0) for factor in FACTORS for each in (factor, 1 / factor)),
    *((1.8, 32), (1 / 1.8, -32 / 1.8), (1, 273.15), (1, -273.15)),
)


def variants(query: Query) -> list[Edit]:
    makers = (_dropped, _moved, _added, _statistics, _groups, _counts, _formulas, _joins, _repeats)
    return with_habits([edit for make in (*makers, other_tables, _other_columns) for edit in make(query)])


def conversions(columns: Sequence[Column]) -> list[Edit]:
    units = [Edit(slip("unit", columns), CHANGE, factor=a, offset=b) for a, b in CONVERSIONS]
    return [Edit(slip("sign", columns), CHANGE, factor=-1), *units]


def is_flag(column: Column) -> bool:
    return column.type == "BOOLEAN" or bool(FLAG.search(column.name))


def without_filter(query: Query, node: Node) -> Edit:
    return Edit(_loss_of(query, node), OMISSION, query.put(node, "TRUE"))


def _loss_of(query: Query, node: Node) -> Slip:
    """The slip of leaving a filter out, by what the filter is for."""
    columns, test = query.columns(node), node.unnest()
    if len(columns) != 1:
        return slip("filter_dropped", columns)
    (column,) = columns
    if column.type == "BOOLEAN":
        is_negated = len([*test.find_all(exp.Not, exp.NEQ)]) + sql(test).count("FALSE") == 1
        return slip("flag_ignored", columns, f"`{column}` {'true' if is_negated else 'false'}")
    if is_flag(column):
        return slip("flag_ignored", columns, f"a `{column}` that fails `{bare(test)}`")
    if re.fullmatch(r"NOT .* IS NULL|.* IS NOT NULL", sql(test)):
        return slip("nulls_counted", columns)
    # A filter that keeps all but a code names it, or else draws a line at or below zero.
    numbers = re.findall(r"(?<![\w'\"])-?\d+(?:\.\d+)?", sql(test))
    codes = [] if isinstance(test, exp.EQ | exp.Between) else list(filter(CODE.fullmatch, numbers))
    if isinstance(test, exp.GT | exp.GTE) and len(numbers) == 1 and float(numbers[0]) <= 0:
        codes = list(filter(CODE.fullmatch, [query.data.profile(column).least]))
    return slip("code_kept", columns, f"{float(codes[0]):.10g}") if codes else slip("filter_dropped", columns)


def _dropped(query: Query) -> Iterator[Edit]:
    yield from (without_filter(query, node) for node in query.filters())
    for node in query.all(exp.Nullif):
        kept = slip("code_kept", query.columns(node), sql(node.expression))
        yield Edit(kept, OMISSION, query.put(node, sql(node.this)))
    # After an outer join, the missing values are mostly the rows with no match, so the join is named first.
    rank = CHANGE if any(each.text("side") for each in query.all(exp.Join)) else OMISSION
    for node in query.all(exp.Coalesce):
        yield Edit(slip("nulls_dropped", query.columns(node.this)), rank, query.put(node, sql(node.this)))


def _moved(query: Query) -> Iterator[Edit]:
    for node in query.all(exp.Predicate, exp.Or):
        if not isinstance(node.find_ancestor(exp.Join, exp.Select), exp.Join):
            for kind, way, text in _other_tests(query, node):
                yield Edit(slip(kind, query.columns(node)), CHANGE, query.put(node, f"({text})"), way)
    for one, other in pairwise(query.filters()):
        if one.find_ancestor(exp.Where) is other.find_ancestor(exp.Where) and type(one) is type(other):
            either = query.put(one, f"({sql(one)} OR {sql(other)})") + query.put(other, "TRUE")
            yield Edit(slip("filter_changed", query.columns(one, other)), CHANGE, either, sql(one))


def _other_tests(query: Query, node: Node) -> Iterator[tuple[str, str, str]]:
    """The kind of slip, its way, and the test that it makes of this one."""
    if not isinstance(node.this, Node):
        return
    left, right = sql(node.this), sql(node.expression) if node.expression else ""
    if isinstance(node, exp.Between):
        low, high = sql(node.args["low"]), sql(node.args["high"])
        for above, below in ((">", "<="), (">=", "<"), (">", "<")):
            yield "filter_edge", above + below, f"{left} {above} {low} AND {left} {below} {high}"
        yield "filter_dropped", "low", f"{left} <= {high}"
        yield "filter_dropped", "high", f"{left} >= {low}"
    elif type(node) in EDGES:
        moved, turned = EDGES[type(node)]
        yield "filter_edge", "", f"{left} {moved} {right}"
        yield "filter_changed", "turned", f"{left} {turned} {right}"
        if isinstance(node, exp.LT) and re.search(r"'\d{4}-\d\d-\d\d'", right):
            yield "filter_edge", "last day", f"{left} <= CAST({right} AS DATE) - 1"
    else:
        yield from _other_choices(query, node, left, right)


def _other_choices(query: Query, node: Node, left: str, right: str) -> Iterator[tuple[str, str, str]]:
    if isinstance(node, exp.In) and len(items := list(map(sql, node.expressions))) > 1:
        for item in dict.fromkeys([items[0], items[-1]]):
            yield "filter_changed", f"not {item}", f"{sql(node)} AND {left} <> {item}"
            yield "filter_changed", item, f"{left} = {item}"
    elif isinstance(node, exp.Or):
        yield from (("filter_changed", each, each) for each in (left, right, f"{left} AND {right}"))
    elif isinstance(node, exp.NullSafeNEQ):
        yield "nulls_dropped", "", f"{left} <> {right}"
    elif isinstance(node, exp.NEQ):
        yield "nulls_counted", "", f"{left} IS DISTINCT FROM {right}"
    elif isinstance(node, exp.EQ) and node.expression.is_number:
        yield from (
            ("filter_changed", each, f"{left} {each} {right}") for each in ("<=", ">=", "+ 1 =", "- 1 =")
        )
    elif isinstance(node, exp.EQ | exp.Like | exp.ILike) and node.expression.is_string:
        values = [each for own in query.columns(node)[:1] for each in query.data.commonest(own, WIDE)]
        for value in get_close_matches(node.expression.name, values, FEW, cutoff=0):
            yield "filter_changed", value, f"{left} = {literal(value)}"


def _added(query: Query) -> Iterator[Edit]:
    measured, read = query.measured(), query.columns(query.tree)
    for table, columns in query.tables:
        numbers = [each for each in columns if each in measured and each.is_number]
        tests = [("zeros_dropped", [own], f"{own.sql} <> 0") for own in numbers[:FEW]]
        gappy = [own for own in columns if query.data.profile(own).nulls]
        # The last is what pandas' dropna() does.
        for owns in [*([own] for own in _nearest(gappy, read)), *([gappy] if len(gappy) > 1 else [])]:
            tests.append(("nulls_dropped", owns, " AND ".join(f"{own.sql} IS NOT NULL" for own in owns)))
        for own in _nearest([each for each in columns if is_flag(each) and each not in read], read):
            tests += [
                ("filter_added", [own], f"{own.sql} = {literal(v)}") for v in query.data.commonest(own, 1)
            ]
        for kind, owns, test in tests:
            yield Edit(slip(kind, owns), ADDITION, query.narrow(table, test))


def _likeness(one: Column, other: Column) -> float:
    return SequenceMatcher(None, one.name.lower(), other.name.lower()).ratio()


def _nearest(columns: Sequence[Column], others: Sequence[Column]) -> list[Column]:
    """The few whose names are most like any of the others'."""
    return sorted(columns, key=lambda own: -max((_likeness(own, each) for each in others), default=0))[:FEW]


def _statistics(query: Query) -> Iterator[Edit]:
    for kind, names in STATISTICS.items():
        nodes = query.all(kind)
        for name, changed in product(names, [*([each] for each in nodes), *([nodes] if nodes[1:] else [])]):
            splices = tuple(each for node in changed for each in query.put(node, f"{name}({sql(node.this)})"))
            yield Edit(slip("aggregate", query.columns(*changed)), CHANGE, splices, f"{name}{splices}")
    for node in query.all(exp.Avg, exp.Median, exp.Min):
        zeroed = query.wrap(node.this, "coalesce(", ", 0)")
        yield Edit(slip("nulls_counted", query.columns(node)), ADDITION, zeroed)
    for node in query.all(exp.RegrSlope, exp.RegrIntercept):
        swapped = query.put(node.this, sql(node.expression)) + query.put(node.expression, sql(node.this))
        yield Edit(slip("formula", query.columns(node)), CHANGE, swapped)
    yield from (turned_order(query, node) for node in query.all(exp.Ordered))


def turned_order(query: Query, node: Node) -> Edit:
    turned = f"{sql(node.this)} {'ASC' if node.args.get('desc') else 'DESC'}"
    columns = query.columns(node) or query.columns(
        *(node.parent_select.selects if node.parent_select else [])
    )
    return Edit(slip("order", columns), CHANGE, query.put(node, turned), turned)


def _groups(query: Query) -> Iterator[Edit]:
    for node in (each for each in query.all(exp.Group) if each.parent is not query.tree and each.expressions):
        columns, last = query.columns(node), node.expressions[-1]
        # With a random key too, each row is a group, so the rows are pooled.
        yield Edit(slip("grouping", columns), OMISSION, query.wrap(last, "", ", random()"))
        for key, text, _ in _keys(query):
            yield Edit(slip("grouping", [*columns, key]), ADDITION, query.put(last, text))
    is_plain = len(query.all(exp.Select)) == 1 and not query.all(exp.Group, exp.Order)
    for key, text, rank in _keys(query) if is_plain and query.all(exp.Avg, exp.Div) else ():
        by_key = query.wrap(query.tree, "SELECT avg(#1) FILTER (isfinite(#1)) FROM (", f" GROUP BY {text})")
        yield Edit(slip("grouping", [key]), rank, by_key, text)


def _keys(query: Query) -> list[tuple[Column, str, int]]:
    """A few columns that could tell one sample, place or time from another, with their SQL and rank."""
    read, keys = query.columns(query.tree), []
    for column in (each for _, own in query.tables for each in own if not (each.is_float or is_flag(each))):
        if query.data.profile(column).distinct > FEW:
            is_time = column.type.startswith(("DATE", "TIMESTAMP"))
            forms = ["{}", *(["year({})", "CAST({} AS DATE)"] if is_time else [])]
            keys += [
                (column, each.format(column.sql), CHANGE if column in read else ADDITION) for each in forms
            ]
    return sorted(keys, key=lambda each: each[2])[: 2 * FEW]


def _counts(query: Query) -> Iterator[Edit]:
    for node in query.all(exp.Count):
        if isinstance(node.this, exp.Star):
            for key, text, _ in _keys(query):
                once = query.put(node, f"count(DISTINCT {text})")
                yield Edit(slip("repeats_dropped", [key]), ADDITION, once, text)
        elif node.this and not isinstance(node.this, exp.Distinct):
            yield Edit(slip("nulls_counted", query.columns(node)), OMISSION, query.put(node, "count(*)"))
        elif node.this and (pair := node.find(exp.Tuple)):
            for each in pair.expressions:
                yield Edit(
                    slip("grouping", query.columns(pair)), OMISSION, query.put(pair, sql(each)), sql(each)
                )


def _formulas(query: Query) -> Iterator[Edit]:
    for node in query.all(exp.Mul, exp.Div, exp.Add, exp.Sub):
        columns, left, right = query.columns(node), node.this, node.expression
        for kept, lost in ((left, right), (right, left)):
            if kept.find(exp.Column, exp.Star):
                kind = "formula" if lost.find(exp.Column, exp.Star) else "unit"
                yield Edit(slip(kind, columns), OMISSION, query.put(node, f"({sql(kept)})"), sql(lost))
        if isinstance(node, exp.Div):
            texts = [f"({sql(right)}) / ({sql(left)})", f"({sql(left)}) * ({sql(right)})"]
            yield from (Edit(slip("formula", columns), CHANGE, query.put(node, f"({t})"), t) for t in texts)
            for text in _other_means(node):
                yield Edit(slip("aggregate", columns), CHANGE, query.put(*text), text[1])
        if isinstance(node, exp.Sub) and sql(right) == "1":  # A change as a share of the later value.
            yield Edit(slip("formula", columns), CHANGE, query.put(node, f"(1 - 1 / ({sql(left)}))"), "base")
    for node in query.all(exp.Abs, exp.Ln, exp.Sqrt, exp.Trim, exp.Lower, exp.Upper):
        yield Edit(slip("formula", query.columns(node)), OMISSION, query.put(node, f"({sql(node.this)})"))
    for node in query.all(exp.Ln, exp.Log):
        other = f"{'log10' if isinstance(node, exp.Ln) else 'ln'}({sql(node.expression or node.this)})"
        yield Edit(slip("formula", query.columns(node)), CHANGE, query.put(node, other), "base")


def _other_means(ratio: Node) -> Iterator[tuple[Node, str]]:
    """A mean of ratios for a ratio of sums, as when weights are forgotten, and the other way round."""
    above, below = ratio.this.find(exp.Sum), ratio.expression.find(exp.Sum)
    if above and below:
        each_row = sql(ratio).replace(sql(above), f"({sql(above.this)})", 1)
        yield ratio, f"avg({each_row.replace(sql(below), f'nullif({sql(below.this)}, 0)')})"
    elif isinstance(ratio.parent, exp.Avg):
        top, bottom, has_both = sql(ratio.this), sql(ratio.expression), f"FILTER ({sql(ratio)} IS NOT NULL)"
        yield ratio.parent, f"(sum({top}) {has_both} / sum({bottom}) {has_both})"
        yield ratio.parent, f"(avg({top}) / avg({bottom}))"


def join_keys(query: Query, join: Node) -> list[Column]:
    named = [query.column(each) for each in join.args.get("using") or ()]
    return query.columns(join.args["on"]) if join.args.get("on") else list(filter(None, named))


def _joins(query: Query) -> Iterator[Edit]:
    for node in (each for each in query.filters() if isinstance(each, exp.In) and each.args.get("query")):
        if source := node.parent_select and node.parent_select.args.get("from_"):
            joined = f" JOIN {sql(node.args['query'])} AS matches(matched) ON {sql(node.this)} = matched"
            splices = query.put(node, "TRUE") + query.wrap(source.this, "", joined)
            yield Edit(slip("join_added_rows", query.columns(node.this)), CHANGE, splices)
    for join in query.all(exp.Join):
        keys, other = join_keys(query, join), join.copy()
        other.set("kind", None)
        other.set("side", None if join.text("side") else "LEFT")
        kind, rank = ("join_lost_rows", OMISSION) if join.text("side") else ("join_added_rows", CHANGE)
        yield Edit(slip(kind, keys), rank, query.put(join, f" {sql(other)}"))
        multiplied = slip("join_added_rows", keys)
        if join.args.get("on") and len(tests := list(conjuncts(join.args["on"]))) > 1:
            yield from (Edit(multiplied, OMISSION, query.put(each, "TRUE"), sql(each)) for each in tests)
        if len(using := list(join.args.get("using") or ())) > 1:
            for lost, kept in zip(using, [*using[1:], using[0]], strict=True):
                yield Edit(multiplied, OMISSION, query.put(lost, sql(kept)), sql(lost))


def _repeats(query: Query) -> Iterator[Edit]:
    for node in query.all(exp.Distinct):
        columns = query.columns(*(node.expressions or (node.parent or node).expressions))
        yield Edit(
            slip("repeats_counted", columns), OMISSION, query.put(node, ", ".join(map(sql, node.expressions)))
        )
    for node in query.all(exp.Count, exp.Sum, exp.Avg):
        if node.this and not isinstance(node.this, exp.Distinct | exp.Star):
            yield Edit(
                slip("repeats_dropped", query.columns(node)), ADDITION, query.wrap(node.this, "DISTINCT ", "")
            )
    for node in query.all(exp.Union):
        kind, word = ("repeats_counted", "ALL") if node.args.get("distinct") else ("repeats_dropped", "")
        united = query.put(node, f"{sql(node.this)} UNION {word} {sql(node.expression)}")
        yield Edit(slip(kind, query.columns(*node.this.expressions)), CHANGE, united)


def in_place_of(column: Column, other: Column) -> Slip:
    return slip("other_column", [column], f"`{other}`", also=[other])


def _other_columns(query: Query) -> Iterator[Edit]:
    places, measured = [(node, query.column(node)) for node in query.all(exp.Column)], query.measured()
    for column in dict.fromkeys(own for _, own in places if own):
        nodes = [node for node, own in places if own == column]
        peers = [each for _, own in query.tables if column in own for each in own if each != column]
        peers = list(dict.fromkeys(each for each in peers if each.is_like(column)))
        for other in _nearest(peers, [column])[: FEW if column in measured else FEW // 2]:
            splices = tuple(each for node in nodes for each in query.put(node.this, other.sql))
            yield Edit(in_place_of(column, other), ADDITION, splices)


def other_tables(query: Query, names: Sequence[str] = ()) -> Iterator[Edit]:
    """Another table that has the same things, read in place of one or on top of it."""
    read, measured = query.columns(query.tree), query.measured()
    for table, columns in query.tables:
        if not (wanted := [each for each in columns if each in read]):
            continue
        others = (
            query.data.columns(e) for e in names or query.data.tables() if e.lower() != table.name.lower()
        )
        twins = ([_counterpart(query, each, other) for each in wanted] for other in others)
        for twin in islice((list(filter(None, each)) for each in twins if all(each)), FEW):
            renamed = ", ".join(f"{new.sql} AS {old.sql}" for old, new in zip(wanted, twin, strict=True))
            theirs, alias = f"SELECT {renamed} FROM {twin[0].source}", identifier(table.alias_or_name)
            named = slip("other_table", [e for e in wanted if e in measured] or wanted, f"`{twin[0].table}`")
            ours = f"SELECT {', '.join(each.sql for each in wanted)} FROM {wanted[0].source}"
            for text in (theirs, f"{ours} UNION ALL {theirs}"):
                yield Edit(named, ADDITION, query.put(table, f"({text}) AS {alias}"), text)


def _counterpart(query: Query, column: Column, others: Sequence[Column]) -> Column | None:
    """The column with nearly its name or else, for a measurement, with nearly its mean."""
    peers = [each for each in others if each.is_like(column)]
    if named := [each for each in _nearest(peers, [column]) if _likeness(each, column) >= LIKE_NAME]:
        return named[0]
    mean = query.data.profile(column).mean if column.is_float and len(others) <= WIDE else None
    gaps = {abs((query.data.profile(e).mean or 0) / mean - 1): e for e in peers if mean and e.is_float}
    return gaps[min(gaps)] if gaps and min(gaps) <= LIKE_MEAN else None
