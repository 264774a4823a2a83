"""Every way in which one slip could change a reference's SQL, given the data's own columns and values."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher, get_close_matches
from itertools import islice, pairwise, takewhile

from sqlglot import exp

from leadline.data.sql import identifier, literal
from leadline.studies.readiness.why.edits import (
    ADDITION,
    CHANGE,
    OMISSION,
    REVERSAL,
    Node,
    ParsedQuery,
    QueryEdit,
    bare,
    conjuncts,
    rows_of,
    sql,
    with_habits,
)
from leadline.studies.readiness.why.rewrites import REWRITES
from leadline.studies.readiness.why.running import DataColumn
from leadline.studies.readiness.why.slip_kinds import Slip, slip

FLAG = re.compile(r"(?i)flag|qual|(?<![a-z])(qc|qa|ok|valid|status)(?![a-z])")
CODE = re.compile(r"-9+(\.9+|\.0)?|9{3,}(\.9+|\.0)?")
"""The usual codes for a missing value, such as -999."""
FEW = 4
"""So many of the data's other columns, values or tables are tried in each place."""
LIKE_NAME, LIKE_MEAN = 0.8, 0.1
WIDE = 50
"""A table with more columns has a like mean by chance."""
SIGNS: dict[type[Node], str] = {exp.Mul: "*", exp.Div: "/", exp.Add: "+", exp.Sub: "-"}
ARITHMETIC = tuple(SIGNS)
FACTORS = (10, 100, 1e3, 1e6, 60, 24, 3600, 0.3048, 1.852, 1.609344)
CONVERSIONS = (
    *((each, 0) for factor in FACTORS for each in (factor, 1 / factor)),
    *((1.8, 32), (1 / 1.8, -32 / 1.8), (1, 273.15), (1, -273.15)),
)


def variants(query: ParsedQuery) -> list[QueryEdit]:
    near = (_left_out, _rewritten, _choices, _means, _joins)
    far = (_other_columns, _groups, _counts, other_tables, _one_side, _added)
    return with_habits([edit for make in (*near, *far) for edit in make(query)])


def conversions(columns: Sequence[DataColumn]) -> list[QueryEdit]:
    unit = slip("unit", columns)
    units = [QueryEdit(unit, CHANGE, factor=a, offset=b) for a, b in CONVERSIONS]
    rests = [QueryEdit(slip("formula", columns), ADDITION, factor=-1, offset=whole) for whole in (1, 100)]
    return [QueryEdit(slip("sign", columns), OMISSION, factor=-1), *units, *rests]


def is_flag(column: DataColumn) -> bool:
    return column.type == "BOOLEAN" or bool(FLAG.search(column.name))


def without_filter(query: ParsedQuery, node: Node) -> QueryEdit:
    return QueryEdit(_loss_of(query, node), OMISSION, query.put(node, "TRUE"))


def _loss_of(query: ParsedQuery, node: Node) -> Slip:
    """The slip of leaving a filter out, by what the filter is for."""
    columns, test = query.subject(node), node.unnest()
    if len(columns) != 1 or not query.columns(node):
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


def _left_out(query: ParsedQuery) -> Iterator[QueryEdit]:
    """A filter is left out, or a calculation gives way to one of its own parts."""
    yield from (without_filter(query, node) for node in query.filters())
    for node in query.all(exp.Nullif):
        kept = slip("code_kept", query.columns(node), sql(node.expression))
        yield QueryEdit(kept, OMISSION, query.put(node, sql(node.this)))
    for node in query.all(*ARITHMETIC, exp.Abs, exp.Ln, exp.Sqrt, exp.Pow, exp.Trim, exp.Lower, exp.Upper):
        parts = [each for each in node.iter_expressions() if each.find(exp.Column, exp.Star)]
        kind = "unit" if isinstance(node, ARITHMETIC) and len(parts) == 1 else "formula"
        if not node.find(exp.AggFunc) and not isinstance(node.parent, ARITHMETIC) and kind == "formula":
            parts += node.find_all(exp.Column)
        for text in dict.fromkeys(map(sql, parts)):
            yield QueryEdit(slip(kind, query.columns(node)), OMISSION, query.put(node, f"({text})"), text)


def _one_side(query: ParsedQuery) -> Iterator[QueryEdit]:
    """One of two statistics, such as a baseline or a denominator, misses filters that the other has."""
    for test in dict.fromkeys([*query.filters(), *(each.this for each in query.all(exp.Where))]):
        statistics = [each for each in query.all(exp.AggFunc) if each.parent_select is test.parent_select]
        for node in statistics if len(statistics) == 2 else ():
            side = node.parent if isinstance(node.parent, exp.Filter) else node
            wider = f"(SELECT {sql(side)} {rows_of(node).replace(sql(test), 'TRUE')})"
            yield QueryEdit(_loss_of(query, test), ADDITION, query.put(side, wider), wider)


def _rewritten(query: ParsedQuery) -> Iterator[QueryEdit]:
    """An operator or a function gives way to another."""
    yield from (turned_order(query, node) for node in query.all(exp.Ordered))
    for kind, types, forms in REWRITES:
        for node in query.all(types):
            if isinstance(node.find_ancestor(exp.Join, exp.Select), exp.Join):
                continue
            parts = filter(None, map(node.args.get, ("this", "low", "high", "expression", "quantile")))
            operands = [f"({sql(each)})" for each in parts][:: -1 if isinstance(node, exp.Log) else 1]
            for form in forms:
                text = (form if isinstance(node, exp.AggFunc) else f"({form})").format(*operands, "NULL")
                yield QueryEdit(slip(kind, query.subject(node)), CHANGE, query.put(node, text), form)


def turned_order(query: ParsedQuery, node: Node) -> QueryEdit:
    turned = f"{sql(node.this)} {'ASC' if node.args.get('desc') else 'DESC'}"
    return QueryEdit(slip("order", query.subject(node)), REVERSAL, query.put(node, turned), turned)


def _choices(query: ParsedQuery) -> Iterator[QueryEdit]:
    """A filter selects other values."""
    for node in query.all(exp.In, exp.EQ, exp.Like, exp.ILike):
        for text in _other_choices(query, node):
            named = slip("filter_changed", query.columns(node))
            yield QueryEdit(named, CHANGE, query.put(node, f"({text})"), text)
    for one, other in pairwise(query.filters()):
        if one.find_ancestor(exp.Where) is other.find_ancestor(exp.Where) and type(one) is type(other):
            either = query.put(one, f"({sql(one)} OR {sql(other)})") + query.put(other, "TRUE")
            yield QueryEdit(slip("filter_changed", query.columns(one, other)), CHANGE, either, sql(one))


def _other_choices(query: ParsedQuery, node: Node) -> Iterator[str]:
    left, value, column = sql(node.this), node.expression, query.column(node.this)
    if isinstance(node, exp.In):
        for item in map(sql, node.expressions[:1] + node.expressions[1:][-1:]):
            yield from (f"{sql(node)} AND {left} <> {item}", f"{left} = {item}")
    elif value.is_number:
        yield from (f"{left} {each} {sql(value)}" for each in ("<=", ">=", "<>", "+ 1 =", "- 1 ="))
        for other in query.data.commonest(column, FEW) if column and is_flag(column) else ():
            yield f"{left} <> {literal(other)}"
    elif value.is_string and column:
        values = get_close_matches(value.name, query.data.commonest(column, WIDE), FEW, cutoff=0)
        yield from (f"{left} = {literal(each)}" for each in values)
        yield from (f"contains({left}, {literal(word)})" for word in value.name.split()[:2])


def _added(query: ParsedQuery) -> Iterator[QueryEdit]:
    """Gaps are filled, or a table is narrowed, which was not asked."""
    measured, read, profile = query.measured(), query.columns(query.tree), query.data.profile
    for node in query.all(exp.AggFunc):
        gaps = [
            each for each in node.find_all(exp.Column) if (own := query.column(each)) and profile(own).nulls
        ]
        for fill in ("0", "(SELECT avg({}) {})"):
            filled = (query.put(e, f"coalesce({sql(e)}, {fill.format(sql(e), rows_of(e))})") for e in gaps)
            yield QueryEdit(slip("nulls_counted", query.columns(*gaps)), ADDITION, sum(filled, ()), fill)
    for table, columns in query.tables:
        numbers = [each for each in columns if each in measured and each.is_number]
        tests = [("zeros_dropped", [own], f"{own.sql} <> 0") for own in numbers[:FEW]]
        gappy = [own for own in columns if profile(own).nulls]
        # The last is what pandas' dropna() does.
        for owns in [*([own] for own in _nearest(gappy, read)), *([gappy] if len(gappy) > 1 else [])]:
            tests.append(("nulls_dropped", owns, " AND ".join(f"{own.sql} IS NOT NULL" for own in owns)))
        classes = [each for each in columns if each not in read and 1 < profile(each).distinct <= 2 * FEW]
        for own in sorted(classes, key=lambda each: not is_flag(each))[:FEW]:
            values = query.data.commonest(own, 2)
            tests += [("filter_added", [own], f"{own.sql} = {literal(each)}") for each in values]
        for kind, owns, test in tests:
            yield QueryEdit(slip(kind, owns), ADDITION, query.narrow(table, test), test)


def _likeness(one: DataColumn, other: DataColumn) -> float:
    return SequenceMatcher(None, one.name.lower(), other.name.lower()).ratio()


def _nearest(columns: Sequence[DataColumn], others: Sequence[DataColumn]) -> list[DataColumn]:
    """The few whose names are most like any of the others'."""
    return sorted(columns, key=lambda own: -max((_likeness(own, each) for each in others), default=0))[:FEW]


def _groups(query: ParsedQuery) -> Iterator[QueryEdit]:
    """The keys that make a group, or tell one thing from another, are fewer, more or others."""
    for node in query.all(exp.Group, exp.Distinct):
        if not (own := (node.find(exp.Tuple) or node).expressions) or node.parent is query.tree:
            continue
        columns, is_group = query.columns(node), isinstance(node, exp.Group)
        for key in own if own[1:] else ():
            yield QueryEdit(slip("grouping", columns), OMISSION, query.rekey(key, "NULL + 0"), sql(key))
        if is_group:  # With a random key too, each row is a group, so the rows are pooled.
            yield QueryEdit(slip("grouping", columns), OMISSION, query.wrap(own[-1], "", ", random()"))
        for key, text in _keys(query):
            named = slip("grouping", [*columns, key])
            before, after = ("", "") if is_group else ("(", ")")
            yield QueryEdit(named, ADDITION, query.wrap(own[-1], before, f", {text}{after}"), text)
            named = in_place_of(columns[0], key) if len(columns) == 1 and not is_group else named
            yield QueryEdit(named, ADDITION, query.rekey(own[-1], text), f"only {text}")


def _means(query: ParsedQuery) -> Iterator[QueryEdit]:
    """A mean of means or of ratios stands for a pooled figure, or the other way round."""
    for ratio in query.all(exp.Div):
        named, sides = slip("aggregate", query.columns(ratio)), (ratio.this, ratio.expression)
        above, below = (each.find(exp.Sum, exp.Avg) for each in sides)
        if above and below:
            each_row = sql(ratio).replace(sql(above), f"({sql(above.this)})", 1)
            text = f"avg({each_row.replace(sql(below), f'nullif({sql(below.this)}, 0)')})"
            yield QueryEdit(named, CHANGE, query.put(ratio, text), text)
        elif mean := ratio.find_ancestor(exp.Avg):
            for form in (f"sum({{}}) FILTER ({sql(ratio)} IS NOT NULL)", "avg({})"):
                pooled = " / ".join(form.replace("{}", sql(each), 1) for each in sides)
                text = sql(mean.this).replace(sql(ratio), pooled, 1)
                yield QueryEdit(named, CHANGE, query.put(mean, f"({text})"), text)
    for node in query.all(exp.Avg):  # Each side's own mean leaves out other gaps.
        if sign := SIGNS.get(type(node.this)):
            text = f"(avg({sql(node.this.left)}) {sign} avg({sql(node.this.right)}))"
            yield QueryEdit(slip("aggregate", query.columns(node)), CHANGE, query.put(node, text), text)
    is_plain = len(query.all(exp.Select)) == 1 and not query.all(exp.Group, exp.Order)
    for key, text in _keys(query) if is_plain and query.all(exp.Avg, exp.Div, exp.Median) else ():
        by_key = query.wrap(query.tree, "SELECT avg(#1) FILTER (isfinite(#1)) FROM (", f" GROUP BY {text})")
        rank = CHANGE if key in query.columns(query.tree) else ADDITION
        yield QueryEdit(slip("grouping", [key]), rank, by_key, text)


def _keys(query: ParsedQuery) -> list[tuple[DataColumn, str]]:
    """A few columns that could tell one sample, place or time from another, each with its SQL."""
    read, keys = query.columns(query.tree), []
    for column in (each for _, own in query.tables for each in own if not (each.is_float or is_flag(each))):
        if query.data.profile(column).distinct >= FEW:
            is_time = column.type.startswith(("DATE", "TIMESTAMP"))
            forms = ["year({})", "CAST({} AS DATE)", "month({})"] if is_time else ["{}"]
            keys += [(column, each.format(column.sql)) for each in forms]
    return sorted(dict.fromkeys(keys), key=lambda each: each[0] not in read)[: 2 * FEW]


def _counts(query: ParsedQuery) -> Iterator[QueryEdit]:
    """Repeats or missing values are counted, or are not, or amounts are added up in place of rows."""
    for node in query.all(exp.Distinct):
        columns = query.columns(*(node.expressions or (node.parent or node).expressions))
        # To divide by the number of things is to take a mean per thing.
        kind = "grouping" if node.find_ancestor(exp.Div) and query.all(exp.Sum) else "repeats_counted"
        yield QueryEdit(slip(kind, columns), OMISSION, query.put(node, ", ".join(map(sql, node.expressions))))
    for node in query.all(exp.Count, exp.Sum, exp.Avg):
        if isinstance(node.this, exp.Star):
            for key, text in _keys(query):
                once = query.put(node, f"count(DISTINCT {text})")
                yield QueryEdit(slip("repeats_dropped", [key]), ADDITION, once, text)
            for test in (each for each in query.filters() if isinstance(each, exp.GT)):
                total = query.put(node, f"sum({sql(test.this)})")
                yield QueryEdit(slip("aggregate", query.columns(test)), CHANGE, total, sql(test))
        elif node.this and not isinstance(node.this, exp.Distinct):
            columns = query.columns(node)
            yield QueryEdit(
                slip("repeats_dropped", columns), ADDITION, query.wrap(node.this, "DISTINCT ", "")
            )
            if isinstance(node, exp.Count):
                yield QueryEdit(slip("nulls_counted", columns), OMISSION, query.put(node, "count(*)"))
    for node in query.all(exp.Union):
        kind, word = ("repeats_counted", "ALL") if node.args.get("distinct") else ("repeats_dropped", "")
        united = query.put(node, f"{sql(node.this)} UNION {word} {sql(node.expression)}")
        yield QueryEdit(slip(kind, query.columns(*node.this.expressions)), CHANGE, united)


def join_keys(query: ParsedQuery, join: Node) -> list[DataColumn]:
    named = [query.column(each) for each in join.args.get("using") or ()]
    return query.columns(join.args["on"]) if join.args.get("on") else list(filter(None, named))


def _joins(query: ParsedQuery) -> Iterator[QueryEdit]:
    for node in (each for each in query.filters() if isinstance(each, exp.In) and each.args.get("query")):
        if source := node.parent_select and node.parent_select.args.get("from_"):
            joined = f" JOIN {sql(node.args['query'])} AS matches(matched) ON {sql(node.this)} = matched"
            splices = query.put(node, "TRUE") + query.wrap(source.this, "", joined)
            yield QueryEdit(slip("join_added_rows", query.columns(node.this)), CHANGE, splices)
    for join in query.all(exp.Join):
        keys, other = join_keys(query, join), join.copy()
        other.set("kind", None)
        other.set("side", None if join.text("side") else "LEFT")
        kind, rank = ("join_lost_rows", OMISSION) if join.text("side") else ("join_added_rows", CHANGE)
        yield QueryEdit(slip(kind, keys), rank, query.put(join, f" {sql(other)}"))
        multiplied = slip("join_added_rows", keys)
        if join.args.get("on") and len(tests := list(conjuncts(join.args["on"]))) > 1:
            yield from (QueryEdit(multiplied, OMISSION, query.put(each, "TRUE"), sql(each)) for each in tests)
        if len(using := list(join.args.get("using") or ())) > 1:
            for lost, kept in zip(using, [*using[1:], using[0]], strict=True):
                yield QueryEdit(multiplied, OMISSION, query.put(lost, sql(kept)), sql(lost))


def in_place_of(column: DataColumn, other: DataColumn) -> Slip:
    return slip("other_column", [column], f"`{other}`", also=[other])


def _other_columns(query: ParsedQuery) -> Iterator[QueryEdit]:
    """A column gives way to one with a like name, or to the one beside it."""
    measured = query.measured()
    for column in dict.fromkeys(filter(None, map(query.column, query.all(exp.Column)))):
        table = next(own for _, own in query.tables if column in own)
        peers = [each for each in table if each != column and each.is_like(column)]
        place = table.index(column)
        beside = [each for each in table[max(place - 1, 0) : place + 2] if each in peers]
        for other in dict.fromkeys(_nearest(peers, [column])[: FEW if column in measured else 1] + beside):
            yield QueryEdit(in_place_of(column, other), ADDITION, query.rename(column, other))


def other_tables(query: ParsedQuery, names: Sequence[str] = ()) -> Iterator[QueryEdit]:
    """Another table that has the same things, read in place of one or on top of it."""
    read, measured = query.columns(query.tree), query.measured()
    for table, columns in query.tables:
        if not (wanted := [each for each in columns if each in read]):
            continue
        others = (
            query.data.columns(e) for e in names or query.data.tables() if e.lower() != table.name.lower()
        )
        twins = ([*takewhile(bool, (_counterpart(query, e, other) for e in wanted))] for other in others)
        for twin in islice((list(filter(None, each)) for each in twins if len(each) == len(wanted)), FEW):
            renamed = ", ".join(f"{new.sql} AS {old.sql}" for old, new in zip(wanted, twin, strict=True))
            theirs, alias = f"SELECT {renamed} FROM {twin[0].source}", identifier(table.alias_or_name)
            named = slip("other_table", [e for e in wanted if e in measured] or wanted, f"`{twin[0].table}`")
            ours = f"SELECT {', '.join(each.sql for each in wanted)} FROM {wanted[0].source}"
            for text in (theirs, f"{ours} UNION ALL {theirs}"):
                yield QueryEdit(named, ADDITION, query.put(table, f"({text}) AS {alias}"), text)


def _counterpart(query: ParsedQuery, column: DataColumn, others: Sequence[DataColumn]) -> DataColumn | None:
    """The column with nearly its name or else, for a measurement, with nearly its mean."""
    peers = [each for each in others if each.is_like(column)]
    if named := [each for each in _nearest(peers, [column]) if _likeness(each, column) >= LIKE_NAME]:
        return named[0]
    mean = query.data.profile(column).mean if column.is_float and len(others) <= WIDE else None
    gaps = {abs((query.data.profile(e).mean or 0) / mean - 1): e for e in peers if mean and e.is_float}
    return gaps[min(gaps)] if gaps and min(gaps) <= LIKE_MEAN else None
