"""The clauses in which an agent's SQL differs from the reference's, each as an edit of the reference."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import product

from sqlglot import exp

from leadline.core.results import Result
from leadline.data.sql import identifier
from leadline.studies.readiness.why.edits import (
    ADDITION,
    CHANGE,
    OMISSION,
    Node,
    ParsedQuery,
    QueryEdit,
    Splice,
    bare,
    conjuncts,
    rows_of,
    sql,
    with_habits,
)
from leadline.studies.readiness.why.slip_kinds import slip
from leadline.studies.readiness.why.variants import (
    ARITHMETIC,
    in_place_of,
    join_keys,
    other_tables,
    turned_order,
    without_filter,
)

LAST_QUERIES = 4
LONGEST_QUERY = 10_000
QUOTED = re.compile(r"""(\"\"\"|'''|"|')\s*((?:SELECT|WITH|FROM)\s.*?)\1""", re.IGNORECASE | re.DOTALL)


def agents_queries(result: Result) -> list[str]:
    """Its last queries, the latest first: those of a tool, and those in quotes within a command."""
    found: list[str] = []
    for step in (step for record in result.records for step in record.outcome.transcript):
        for name, value in step.arguments.items() if step.kind == "tool" and not step.failed else ():
            if isinstance(value, str) and len(value) <= LONGEST_QUERY and "\0" not in value:
                found += [value] if name in ("query", "sql") else [each[2] for each in QUOTED.finditer(value)]
    return list(dict.fromkeys(reversed(found)))[:LAST_QUERIES]


def swaps(reference: ParsedQuery, agents: ParsedQuery) -> list[QueryEdit]:
    # What both compute from the same columns gets one name, so that clauses that use it can be swapped.
    aliases = {(*reference.columns(each),): each.alias for each in reference.all(exp.Alias)}
    names = {each.alias: aliases.get((*agents.columns(each),)) for each in agents.all(exp.Alias)}
    for node in agents.all(exp.Column, exp.Alias):
        if (name := names.get(node.alias_or_name)) and not agents.column(node.args.get("alias") or node):
            node.set("alias" if node.alias else "this", exp.to_identifier(name))
    makers = (_filters, _words, _values, _arrangement, _joins)
    return with_habits([edit for make in makers for edit in make(reference, agents)])


def differing_columns(reference: ParsedQuery, agents: ParsedQuery) -> set[str]:
    """Those that the two queries test, sum up, group or sort by in other words."""
    ours, theirs = (
        [*each.filters(), *each.all(exp.AggFunc, exp.Group, exp.Ordered, exp.Distinct)]
        for each in (reference, agents)
    )
    sides = ((reference, _unshared(ours, theirs)), (agents, _unshared(theirs, ours)))
    return {str(column) for query, nodes in sides for node in nodes for column in query.subject(node)}


def _unshared(nodes: Sequence[Node], others: Sequence[Node]) -> list[Node]:
    def spelling(node: Node) -> str:
        return re.sub(r"'[^']*'|[^']+", lambda p: p[0] if "'" in p[0] else p[0].lower(), bare(node.unnest()))

    known = {spelling(each).replace('"', "") for each in others}
    return [each for each in nodes if spelling(each).replace('"', "") not in known]


def _fitted(node: Node, agents: ParsedQuery, reference: ParsedQuery, place: Node) -> str:
    """An agent's clause, with the names that the reference gives its tables at this place."""
    copy = node.copy()
    near = [(table, own) for table, own in reference.tables if table.parent_select is place.parent_select]
    for old, new in zip(node.find_all(exp.Column), list(copy.find_all(exp.Column)), strict=True):
        if old.parent_select is node.parent_select:
            names = [table.alias_or_name for table, own in near if agents.column(old) in own]
            new.set("table", exp.to_identifier(names[0]) if len(names) == 1 else None)
    return sql(copy)


def _words(reference: ParsedQuery, agents: ParsedQuery) -> Iterator[QueryEdit]:
    """A column or a constant that only one of them has, however differently the two are built."""
    ours, theirs = reference.columns(reference.tree), agents.columns(agents.tree)
    for old, new in product((e for e in ours if e not in theirs), (e for e in theirs if e not in ours)):
        if old.table == new.table and old.is_like(new):
            yield QueryEdit(in_place_of(old, new), CHANGE, reference.rename(old, new))
    mine, others = reference.all(exp.Literal), agents.all(exp.Literal)
    for one, other in product(_unshared(mine, others), _unshared(others, mine)):
        place, twin = one.parent or one, other.parent or other
        is_like = type(place) is type(twin) and set(reference.columns(place)) <= set(agents.subject(twin))
        if is_like and not isinstance(place, exp.Group | exp.Ordered):
            kind = "formula" if isinstance(place, ARITHMETIC) else "filter_changed"
            named = slip(kind, reference.subject(place))
            yield QueryEdit(named, ADDITION, reference.put(one, sql(other)), sql(other))


def _filters(reference: ParsedQuery, agents: ParsedQuery) -> Iterator[QueryEdit]:
    # The keys of an agent's join may stand for the tests within a reference's EXISTS.
    joins = agents.all(exp.Join) if reference.all(exp.Exists) else []
    tests = agents.filters() + [
        e for each in joins if each.args.get("on") for e in conjuncts(each.args["on"])
    ]
    ours, theirs = _unshared(reference.filters(), tests), _unshared(tests, reference.filters())
    for node in ours:
        if not any(set(reference.columns(node)) == set(agents.columns(each)) for each in theirs):
            # A filter that the agent put in other words is not left out, though it may keep every row.
            yield without_filter(reference, node)._replace(rank=ADDITION + 2 if theirs else OMISSION)
    # All of the agent's tests of some columns take the place of all of the reference's.
    for columns in dict.fromkeys(frozenset(agents.columns(each)) for each in theirs):
        new = [each for each in tests if set(agents.columns(each)) == columns]
        if old := [each for each in reference.filters() if set(reference.columns(each)) == columns]:
            yield _in_place(reference, agents, old, new)
            continue
        for before in dict.fromkeys(frozenset(reference.columns(each)) for each in ours):
            edit = _in_place(reference, agents, [e for e in ours if set(reference.columns(e)) == before], new)
            lost = before - set(agents.columns(*tests) if len(before) == 1 else columns)
            if len(lost) == len(gained := columns - before) == 1:
                yield edit._replace(slip=in_place_of(*lost, *gained), rank=ADDITION + 1)
            elif before & columns:
                yield edit
        for table, own in reference.tables:
            if columns and columns <= set(own):
                test = " AND ".join(map(bare, new))
                rank = ADDITION + 2 if ours else ADDITION  # It may stand for a filter that the agent lacks.
                yield QueryEdit(slip(_kind_of_added(test), columns), rank, reference.narrow(table, test))


def _kind_of_added(test: str) -> str:
    if re.fullmatch(r"NOT .* IS NULL|.* IS NOT NULL", test):
        return "nulls_dropped"
    return "zeros_dropped" if re.fullmatch(r"(\w+|\".*\") (>|<>) 0", test) else "filter_added"


def _in_place(
    reference: ParsedQuery, agents: ParsedQuery, old: Sequence[Node], new: Sequence[Node]
) -> QueryEdit:
    tests = (" AND ".join(f"({_fitted(each, agents, reference, place)})" for each in new) for place in old)
    splices = tuple(
        each for place, test in zip(old, tests, strict=True) for each in reference.put(place, test)
    )
    return QueryEdit(slip("filter_changed", reference.subject(old[0])), CHANGE, splices)


def _is_in_reach(names: Iterable[Node], reference: ParsedQuery, place: Node) -> bool:
    """Whether these names could mean something there. A query that fails costs a new sandbox."""
    own = place.parent_select
    others = (each for each in reference.tree.find_all(exp.Select) if each is not own)
    known = {name.lower() for select in others for name in select.named_selects}
    for table, columns in reference.tables:
        if table.parent_select is own or "*" in known:
            known |= {each.name.lower() for each in columns}
    return all(each.name.lower() in known for each in names)


def _values(reference: ParsedQuery, agents: ParsedQuery) -> Iterator[QueryEdit]:
    """Statistics, and then whole selected expressions."""

    def selected(query: ParsedQuery) -> list[Node]:
        nodes = [each.unalias() for select in query.all(exp.Select) for each in select.expressions]
        return [each.this if isinstance(each, exp.Round) else each for each in nodes if not each.is_star]

    for ours, theirs in (
        (reference.all(exp.AggFunc), agents.all(exp.AggFunc)),
        (selected(reference), selected(agents)),
    ):
        for old, new in ((a, b) for a in _unshared(ours, theirs) for b in _unshared(theirs, ours)):
            is_like = bool(new.find(exp.AggFunc)) == bool(old.find(exp.AggFunc))
            if not (is_like and _is_in_reach(new.find_all(exp.Column), reference, old)):
                continue
            kind = "formula"
            if isinstance(old, exp.AggFunc) and isinstance(new, exp.AggFunc) and type(old) is not type(new):
                kind = "aggregate"
            elif type(old) is type(new) and bool(old.find(exp.Distinct)) != bool(new.find(exp.Distinct)):
                kind = "repeats_counted" if old.find(exp.Distinct) else "repeats_dropped"
            named = slip(kind, reference.columns(old) or agents.columns(new) or reference.subject(old))
            text = _fitted(new, agents, reference, old)
            rank = CHANGE if isinstance(old, exp.AggFunc) else ADDITION
            yield QueryEdit(named, rank, reference.put(old, text), text)


def _arrangement(reference: ParsedQuery, agents: ParsedQuery) -> Iterator[QueryEdit]:
    """Another table, other groups, and another order."""
    if more := {table.name for table, _ in agents.tables} - {table.name for table, _ in reference.tables}:
        yield from other_tables(reference, sorted(more))
    for one, other in zip(reference.all(exp.Group), agents.all(exp.Group), strict=False):
        if keys := set(reference.columns(one)) ^ set(agents.columns(other)):
            yield QueryEdit(slip("grouping", keys), CHANGE, reference.put(one, f" {bare(other)}"))
    for one, other in zip(reference.all(exp.Ordered), agents.all(exp.Ordered), strict=False):
        if bool(one.args.get("desc")) != bool(other.args.get("desc")):
            yield turned_order(reference, one)
    for one in _unshared(reference.all(exp.Offset), skips := agents.all(exp.Offset)):
        moved = reference.put(one.expression, sql(skips[0].expression) if skips else "0")
        yield QueryEdit(slip("order", reference.columns(*reference.all(exp.Order))), CHANGE, moved)


def _joins(reference: ParsedQuery, agents: ParsedQuery) -> Iterator[QueryEdit]:
    """The agent's keys and side in each join, and any join that the reference lacks."""
    ours, theirs = reference.all(exp.Join), agents.all(exp.Join)
    for one, other in zip(ours, theirs, strict=False):
        on, using = other.args.get("on"), ", ".join(map(sql, other.args.get("using") or ()))
        if not _is_in_reach(on.find_all(exp.Column) if on else other.args.get("using") or (), reference, one):
            continue
        keys = f"ON {_fitted(on, agents, reference, one)}" if on else f"USING ({using})"
        columns = {*join_keys(reference, one), *join_keys(agents, other)}
        for side in dict.fromkeys([one.text("side"), other.text("side")]):
            splices = reference.put(one, f" {side} JOIN {sql(one.this)} {keys}")
            yield _named_by_rows(reference, one, columns, splices)
    for join in theirs[len(ours) :]:
        first = join.parent and join.parent.args.get("from_") and join.parent.args["from_"].this
        for table, _ in reference.tables if first else ():
            if first and table.name.lower() == first.name.lower():
                inner, outer = (identifier(each.alias_or_name) for each in (first, table))
                joined = f"(SELECT {inner}.* FROM {sql(first)} {sql(join)}) AS {outer}"
                yield _named_by_rows(reference, table, join_keys(agents, join), reference.put(table, joined))


def _named_by_rows(
    reference: ParsedQuery, node: Node, keys: Iterable[object], splices: tuple[Splice, ...]
) -> QueryEdit:
    """A join lost rows or added them, by the count of the rows that it gives before any other clause."""
    edit = QueryEdit(slip("join_added_rows", keys), ADDITION, splices, str(splices))
    place, counts = reference.all(exp.Select).index(node.parent_select or node), []
    for text in (reference.text, reference.edited([edit]) or ""):
        if query := ParsedQuery.parse(text, reference.data):
            source = rows_of(query.all(exp.Select)[place].expressions[0], ("from_", "joins"))
            named = sql(query.tree.args["with_"]) if query.tree.args.get("with_") else ""
            counts += reference.data.rows(f"{named} SELECT count(*) {source}", by_agent=True)[1:]
    has_lost = len(counts) == 2 and int(counts[1][0]) < int(counts[0][0])
    return edit._replace(slip=slip("join_lost_rows", keys)) if has_lost else edit
