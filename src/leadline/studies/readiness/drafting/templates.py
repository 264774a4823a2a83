"""The kinds of question that can be asked of a slice. Each is given one, and words it with its SQL."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from leadline.studies.readiness.drafting.dealer import FEWEST_VALUES, SHORT_RECORD, Dealer, require
from leadline.studies.readiness.drafting.roles import PLACE, words_of
from leadline.studies.readiness.drafting.slices import Filter, Slice, between, equal_to, noun_of, shown
from leadline.studies.readiness.drafting.survey import Link, SurveyedTable
from leadline.studies.readiness.questions import Kind, Mistake

SHORT, MEDIUM, LONG = (1, 5, 5, 10, 10), (5, 10, 10, 20), (10, 20, 25, 50)
"""The widths of a template's periods, in years."""
FEWEST_YEARS = 8
FEWEST_CHOICES = 4
"""An answer that is one of fewer could be guessed."""


@dataclass(frozen=True)
class Phrasing:
    text: str
    sql: Callable[..., str]
    """From the slices, so that it can be written again with a trap ignored or for another period."""
    slices: tuple[Slice, ...]
    unit: str = ""
    kind: Kind = "number"
    digits: Literal["level", "own", "exact"] = "own"
    """A level is given finely enough to show the values' spread, and any other number by its own size."""
    places: int | None = None
    """The decimal places of the data, where the answer is one of its values."""
    parts: tuple[str, ...] = ()
    mistakes: tuple[Mistake, ...] = ()
    """Those that would be marked wrong are kept."""


class Template(NamedTuple):
    write: Callable[[Slice, Dealer], Phrasing]
    widths: tuple[int, ...]


def _ask(s: Slice, question: str) -> str:
    return f"In the table `{s.table.name}`, {question}"


def _level(s: Slice, words: str, function: str) -> Phrasing:
    text = _ask(s, f"what is the {words} {s}?")
    return Phrasing(text, lambda s: f"select {function}({s.value}) {s.rows}", (s,), s.unit, digits="level")


def _skipped(s: Slice) -> str:
    first, last = s.years or (0, 0)
    return "Skip years with no value." if len(s.facts.years) <= last - first else ""


def _pooled(*slices: Slice) -> str:
    """Says what a yearly mean is, where a year has several values."""
    require(all(len(each.facts.years) >= FEWEST_YEARS for each in slices))
    return "A year's mean is the plain mean of its values." if any(map(_has_several_a_year, slices)) else ""


def _by_year(s: Slice) -> str:
    return f"{_pooled(s)} {_skipped(s)}"


def _has_several_a_year(s: Slice) -> bool:
    return s.facts.size > len(s.facts.years)


def _yearly(s: Slice) -> str:
    return f"{'yearly mean' if _has_several_a_year(s) else 'yearly'} {s.subject}"


def _above(s: Slice) -> str:
    return f"greater than {s.facts.threshold:.10g} {s.measure.unit}".strip()


def _is_above(s: Slice) -> str:
    return f"{s.value} > {s.facts.threshold:.10g}"


def mean(s: Slice, _: Dealer) -> Phrasing:
    return _level(s, "mean", "avg")


def median(s: Slice, _: Dealer) -> Phrasing:
    return _level(s, "median", "median")


def extreme(s: Slice, dealer: Dealer) -> Phrasing:
    draft = _level(s, *dealer.pick([("highest", "max"), ("lowest", "min")][: 1 if s.is_amount else 2]))
    return _as_recorded(draft, s, dealer)


def _as_recorded(draft: Phrasing, s: Slice, dealer: Dealer) -> Phrasing:
    fits = ", ".join(f"bool_and({s.value} = round({s.value}, {places}))" for places in range(5))
    [found] = dealer.rows(f"select {fits} from {s.table.sql}")
    places = found.index(True) if True in found else None
    return replace(draft, digits="exact") if places == 0 else replace(draft, places=places)


def total(s: Slice, _: Dealer) -> Phrasing:
    return replace(_level(s, "total", "sum"), digits="exact", unit="")


def count_above(s: Slice, _: Dealer) -> Phrasing:
    text = _ask(s, f"how many values of {s} are {_above(s)}?")
    return Phrasing(text, lambda s: f"select count(*) filter ({_is_above(s)}) {s.rows}", (s,), digits="exact")


def share_above(s: Slice, _: Dealer) -> Phrasing:
    require(s.facts.size >= 30)

    def sql(s: Slice, counted: str = s.value) -> str:
        return f"select 100 * count(*) filter ({_is_above(s)}) / count({counted}) {s.rows}"

    text = _ask(s, f"what percentage of the values of {s} are {_above(s)}?")
    if s.measure.filled == s.table.rows:
        return Phrasing(text, sql, (s,))
    column = f"{s.table.name}.{s.measure.name}"
    mistake = Mistake(name="Counted missing values", sql=sql(s, "*"), columns=(column,))
    return Phrasing(f"{text} Leave out missing values.", sql, (s,), mistakes=(mistake,))


def summary(s: Slice, _: Dealer) -> Phrasing:
    return Phrasing(
        _ask(s, f"what are the mean, the median and the maximum of {s}?"),
        lambda s: (
            f"select avg({s.value}) as mean, median({s.value}) as median, max({s.value}) as maximum {s.rows}"
        ),
        (s,),
        s.unit,
        "parts",
        "level",
        parts=("mean", "median", "maximum"),
    )


def peak_date(s: Slice, dealer: Dealer) -> Phrasing:
    day = s.table.day
    # The peak of a series that only rises could be guessed.
    is_within = f"arg_max({day}, {s.value}) not in (min({day}), max({day}))"
    require(dealer.rows(f"select {is_within} {s.rows}") == [(True,)])
    return Phrasing(
        _ask(s, f"on which date {s.period} was {s.subject} highest?"),
        lambda s: f"select {day} {s.rows} order by {s.value} desc limit 1",
        (s,),
        kind="date",
    )


def places_above(s: Slice, dealer: Dealer) -> Phrasing:
    place = dealer.pick([each for each in dealer.labels(s) if each.is_called(PLACE) and each.distinct > 5])
    return Phrasing(
        _ask(s, f"at how many `{place.name}` values was {s.subject} ever {_above(s)} {s.period}?"),
        lambda s: f"select count(distinct {place.sql}) filter ({_is_above(s)}) {s.rows}",
        (s,),
        digits="exact",
    )


def look_up(s: Slice, dealer: Dealer) -> Phrasing:
    """One value, where a month, a year or a name is enough to find it."""
    if s.table.year:
        year = dealer.pick(s.facts.years)
        s = s.during(year, year)
        s = replace(s, month=dealer.pick(dealer.months_of(s))) if s.table.month else s
    else:
        key = dealer.pick([each for each in s.table.key if len(s.table.key) == 1 and not each.is_number])
        (name,) = dealer.pick(dealer.rows(f"select {key.sql}::VARCHAR {s.rows} order by 1"))
        s = replace(s, filters=(equal_to(key, name),))
    require(not s.lacks_zeros and dealer.rows(f"select count(*) {s.rows}") == [(1,)])
    return _value(s, dealer)


def _value(s: Slice, dealer: Dealer) -> Phrasing:
    return _as_recorded(_level(s, "value of", "max"), s, dealer)


def deviation(s: Slice, _: Dealer) -> Phrasing:
    return replace(_level(s, "sample standard deviation of", "stddev_samp"), digits="own")


def trend(s: Slice, _: Dealer) -> Phrasing:
    text = _ask(s, f"what is the least-squares trend of the {_yearly(s)} {s.period}? {_by_year(s)}")
    return Phrasing(
        text, lambda s: f"select regr_slope(mean, year) from {s.yearly}", (s,), f"{s.unit} per year"
    )


def daily_trend(s: Slice, dealer: Dealer) -> Phrasing:
    require(s.month)
    require(dealer.rows(f"select count(distinct {s.table.day}) {s.rows}")[0][0] >= FEWEST_YEARS)

    def sql(s: Slice) -> str:
        means = f"select day({s.table.day}) as day, avg({s.value}) as mean {s.rows} group by 1"
        return f"select regr_slope(mean, day) from ({means})"

    text = _ask(s, f"what is the least-squares trend of the daily mean {s}? Skip days with no value.")
    return Phrasing(text, sql, (s,), f"{s.unit} per day")


def peak_year(s: Slice, dealer: Dealer) -> Phrasing:
    word, way = dealer.pick([("highest", "desc"), ("lowest", "asc")])
    text = _ask(s, f"which of {s.period.removeprefix('in ')} had the {word} {_yearly(s)}? {_by_year(s)}")
    return Phrasing(
        text, lambda s: f"select year from {s.yearly} order by mean {way} limit 1", (s,), digits="exact"
    )


def yearly_range(s: Slice, _: Dealer) -> Phrasing:
    text = _ask(s, f"how far apart are the highest and the lowest {_yearly(s)} {s.period}? {_by_year(s)}")
    return Phrasing(text, lambda s: f"select max(mean) - min(mean) from {s.yearly}", (s,), s.unit)


def yearly_means(s: Slice, _: Dealer) -> Phrasing:
    first, last = s.years or (0, 0)
    require(3 <= len(s.facts.years) == last - first + 1)
    text = _ask(s, f"what is the {_yearly(s)} in each year from {first} to {last}, earliest first?")
    return Phrasing(
        text, lambda s: f"select mean from {s.yearly} order by year", (s,), s.unit, "list", "level"
    )


def yearly_peaks(s: Slice, _: Dealer) -> Phrasing:
    require(len(s.facts.years) >= 5 and s.facts.size >= 5 * len(s.facts.years))
    return Phrasing(
        _ask(s, f"what is the mean of the yearly maxima of {s}? {_skipped(s)}"),
        lambda s: f"select avg(peak) from (select max({s.value}) as peak {s.rows} group by {s.table.year})",
        (s,),
        s.unit,
        digits="level",
    )


def _difference(a: Slice, b: Slice) -> str:
    return f"select (select avg({a.value}) {a.rows}) - (select avg({b.value}) {b.rows})"


def anomaly(s: Slice, dealer: Dealer) -> Phrasing:
    require(len(s.facts.years) >= FEWEST_YEARS and _has_several_a_year(s))
    year = dealer.pick(s.facts.years)
    one = dealer.measured(s.during(year, year))
    text = f"what is the anomaly of the mean {one}? Subtract the mean of all such values {s.period}, pooled."
    return Phrasing(_ask(s, text), _difference, (one, s), s.unit)


def change(s: Slice, dealer: Dealer) -> Phrasing:
    first, last = s.years or (0, 0)
    require(first < last)
    end = 2 * last - first + 1
    later = dealer.measured(s.during(last + 1, end))
    require(later.facts.years[-1:] == (end,))
    text = (
        f"by how much did the mean {s.subject} change from {first}-{last} to {last + 1}-{end}? "
        "Pool all the values of each period, and give a fall as negative."
    )
    return Phrasing(_ask(s, text), _difference, (later, s), s.unit)


def _top(s: Slice, words: str, label: str) -> Phrasing:
    """The label with the highest mean. One with a value or two would win by chance."""
    return Phrasing(
        _ask(s, f"which {words} has the highest mean {s}, of those with {FEWEST_VALUES} or more values?"),
        lambda s: (
            f"select {label} {s.rows} group by 1 having count({s.value}) >= {FEWEST_VALUES} "
            f"order by avg({s.value}) desc limit 1"
        ),
        (s,),
        kind="text",
    )


def peak_month(s: Slice, dealer: Dealer) -> Phrasing:
    require(not s.month and s.facts.size >= 12 * FEWEST_VALUES)
    require(len(dealer.months_of(s)) >= 2 * FEWEST_CHOICES)
    top = _top(s, "calendar month", f"monthname(make_date(2000, {s.table.month}::INT, 1))")
    return replace(top, text=f"{top.text} Pool each month's values, and give its name.")


def top_label(s: Slice, dealer: Dealer) -> Phrasing:
    label = dealer.pick(
        [each for each in dealer.labels(s) if not each.is_number and each.filled == s.table.rows]
    )
    require(len(dealer.values(s, label)) >= FEWEST_CHOICES)
    return _top(s, f"`{label.name}`", label.sql)


def contrast(s: Slice, dealer: Dealer) -> Phrasing:
    label = dealer.pick(dealer.labels(s))
    require(len(values := dealer.values(s, label)) >= 2)
    one, other = dealer.random.sample(values, 2)
    text = (
        f"how does the mean {s} differ between `{label.name}` {shown(label, one)} and {shown(label, other)}? "
        "Give the first mean minus the second."
    )
    return Phrasing(
        _ask(s, text), _difference, (s.where(equal_to(label, one)), s.where(equal_to(label, other))), s.unit
    )


def correlation(s: Slice, dealer: Dealer) -> Phrasing:
    others = [each for each in dealer.series[s.table] if each.series == s.series and each.measure.is_outcome]
    other = dealer.pick([each for each in others if each.measure is not s.measure])
    require(s.facts.size >= 20)
    dealer.measured(replace(other, years=s.years, filters=s.filters))
    # Amounts that are zero in just the same rows are one catch in two units.
    are_one = f"bool_and(({s.value} = 0) = ({other.value} = 0)) and bool_or({s.value} = 0)"
    require(dealer.rows(f"select {are_one} {s.rows}") != [(True,)])
    text = f"what is the Pearson correlation between {noun_of(other.measure)} and {s}, over rows with both?"
    return Phrasing(
        _ask(s, text),
        lambda s: f"select corr({other.value}, {s.value}) {s.rows}",
        (replace(s, traps=tuple(dict.fromkeys([*s.traps, *(each for each in other.traps if each.where)]))),),
    )


def gradient(s: Slice, dealer: Dealer) -> Phrasing:
    along = dealer.pick([each for each in s.table.having("coordinate") if not (each.codes or each.has_nan)])
    # A slope across the map is asked of the whole area.
    require(s.facts.size >= 20 and (along.is_vertical or all(each.band for each in s.filters)))
    return Phrasing(
        _ask(s, f"take the values of {s}. What is their least-squares slope against `{along.name}`?"),
        lambda s: f"select regr_slope({s.value}, {along.sql}) {s.rows}",
        (s,),
        f"{s.unit} per {along.unit.removesuffix('s') or f'unit of `{along.name}`'}",
    )


def _with_source(s: Slice) -> str:
    return f"{_yearly(s)} in the table `{s.table.name}`"


def _condition(s: Slice, dealer: Dealer) -> Slice:
    """A scientist asks for the catch in warm years, and not for the warmth in years of a large catch."""
    other = dealer.partner(s)
    require(not other.is_amount)
    return other


def in_peak_year(s: Slice, dealer: Dealer) -> Phrasing:
    other = _condition(s, dealer)
    return Phrasing(
        f"Of {s.period.removeprefix('in ')}, take the one with the highest {_with_source(other)}. "
        f"What is that year's {_with_source(s).removeprefix('yearly ')}? {_by_year(other)}",
        lambda s, other: (
            f"select max(mean) from {s.yearly} where year = (select arg_max(year, mean) from {other.yearly})"
        ),
        (s, other),
        s.unit,
        digits="level",
    )


def yearly_correlation(s: Slice, dealer: Dealer) -> Phrasing:
    other = dealer.partner(s)
    require(len(set(s.facts.years) & set(other.facts.years)) >= FEWEST_YEARS)
    return Phrasing(
        f"What is the Pearson correlation between the {_with_source(s)} and the {_with_source(other)}, "
        f"over those of {s.period.removeprefix('in ')} that have both? {_pooled(s, other)}",
        lambda s, other: f"select corr(a.mean, b.mean) from {s.yearly} a join {other.yearly} b using (year)",
        (s, other),
    )


def in_high_years(s: Slice, dealer: Dealer) -> Phrasing:
    other = _condition(s, dealer)
    [(middle, spread)] = dealer.rows(f"select median(mean), stddev_samp(mean) from {other.yearly}")
    require(spread and middle)
    other = replace(
        other, facts=other.facts._replace(threshold=round(middle, -math.floor(math.log10(spread / 2))))
    )
    return Phrasing(
        f"Of {s.period.removeprefix('in ')}, take those in which the {_with_source(other)} was "
        f"{_above(other)}. Pooling those years' values, what is the mean {s.subject} in the table "
        f"`{s.table.name}`? {_by_year(other)}",
        lambda s, other: (
            f"select avg({s.value}) filter ({s.table.year} in "
            f"(select year from {other.yearly} where mean > {other.facts.threshold:.10g})) {s.rows}"
        ),
        (s, other),
        s.unit,
        digits="level",
    )


def _joined(link: Link, words: str, parents: str) -> Filter:
    """Keeps the rows whose parent is among `parents`, a FROM and WHERE."""
    own, theirs = (", ".join(each.sql for each in side) for side in (link.columns, link.parent_columns))
    on = " and ".join(f"`{each.name}`" for each in link.columns)
    words = f"where the row of `{link.parent.name}` with the same {on} has {words}"
    return Filter(words, f"({own}) in (select {theirs} {parents})")


def _mean_where(s: Slice, joined: Filter, dealer: Dealer) -> Phrasing:
    draft = mean(dealer.measured(s.where(joined)), dealer)
    return replace(draft, text=_ask(s, f"what is the mean {s}, {joined.words}?"))


def joined_label(s: Slice, dealer: Dealer) -> Phrasing:
    link = dealer.pick(s.table.links)
    labels = [each for each in link.parent.having("category", "key") if not s.table.named(each.name)]
    label = dealer.pick([each for each in labels if each.role == "category" or each.type == "VARCHAR"])
    own, theirs = (", ".join(each.sql for each in side) for side in (link.columns, link.parent_columns))
    met = f"from {link.parent.sql} where ({theirs}) in (select {own} {s.rows}) and {label.sql} is not null"
    (value,) = dealer.pick(dealer.rows(f"select distinct {label.sql}::VARCHAR {met} order by 1"))
    parents = f"from {link.parent.sql} where {equal_to(label, value).sql}"
    # The parent's name for a series stands in for its code.
    s = replace(s, series=tuple(each for each in s.series if each.column != link.columns[0].name))
    return _mean_where(s, _joined(link, f"the `{label.name}` {shown(label, value)}", parents), dealer)


def joined_threshold(s: Slice, dealer: Dealer) -> Phrasing:
    link = dealer.pick(s.table.links)
    other = dealer.pick([each for each in dealer.series.get(link.parent, []) if each.measure.is_outcome])
    require(not (other.series or other.measure.codes or other.measure.flag or other.measure.has_nan))
    other = dealer.measured(other)
    parents = f"from {link.parent.sql} where {_is_above(other)}"
    return _mean_where(s, _joined(link, f"{other.subject} {_above(other)}", parents), dealer)


def with_zeros(s: Slice, dealer: Dealer) -> Phrasing:
    """A mean over all samples, of which those that found nothing have no row."""
    require(not s.month and not any(each.where for each in s.traps))
    link = dealer.pick([each for each in s.table.links if len(each.columns) == 1 and each.parent.year])
    (own,), (theirs,), parent = link.columns, link.parent_columns, link.parent
    found = replace(s, years=None, filters=())
    is_one_each = f"count(*) = count(distinct {own.sql}) and count(*) = count({found.value})"
    require(dealer.rows(f"select {is_one_each} {found.rows}") == [(True,)])
    samples = Slice(parent, theirs, years=s.years)
    # Only samples of the kind that ever has a row could have found anything.
    for label in parent.having("category"):
        met = f"from {parent.sql} where {theirs.sql} in (select {own.sql} from {s.table.sql})"
        kinds = [each for (each,) in dealer.rows(f"select distinct {label.sql}::VARCHAR {met}")]
        samples = samples.where(equal_to(label, kinds[0])) if len(kinds) == 1 and kinds[0] else samples

    def sql(samples: Slice, found: Slice, amount: str = "coalesce(amount, 0)") -> str:
        return (
            f"select avg({amount}) from (select {theirs.sql} as sample {samples.rows}) "
            f"left join (select {own.sql} as sample, {found.value} as amount {found.rows}) using (sample)"
        )

    text = (
        f"Take every {samples} in the table `{parent.name}`. What is their mean {found.subject} in the "
        f"table `{s.table.name}`? One with no such row there had none, and counts as 0."
    )
    column, careless = f"{s.table.name}.{s.measure.name}", sql(samples, found, "amount")
    mistake = Mistake(name="Left out the samples that found none", sql=careless, columns=(column,))
    fixed = replace(samples, series=samples.filters, filters=())
    return Phrasing(text, sql, (fixed, found), s.unit, mistakes=(mistake,))


def _unanswerable(s: Slice, dealer: Dealer) -> Phrasing:
    """It is worded as one that has an answer."""
    draft = dealer.pick([mean, mean, median, extreme] if _has_several_a_year(s) else [_value])(s, dealer)
    return replace(draft, kind="none", sql=lambda s: f"select count({s.value}) {s.rows}")


def _kin(s: Slice, dealer: Dealer) -> list[SurveyedTable]:
    """Other tables that may hold the same measurements, or show that there were none to count."""
    return [
        table
        for table in dealer.tables
        if table is not s.table
        and (
            words_of(table.name)[:1] == words_of(s.table.name)[:1]
            or any(each.words == s.measure.words for each in table.having("measure"))
            or (s.lacks_zeros and any(link.parent is table for link in s.table.links))
        )
    ]


def absent_year(s: Slice, dealer: Dealer) -> Phrasing:
    own = dealer.years_of(replace(s, filters=()))
    held = {*own, *(year for table in _kin(s, dealer) for year in table.years)}
    year = dealer.pick([each for each in range(own[0] - 3, own[-1] + 4) if each not in held])
    return _unanswerable(s.during(year, year), dealer)


def absent_month(s: Slice, dealer: Dealer) -> Phrasing:
    year = dealer.pick(s.facts.years)
    require(not any(year in table.years for table in _kin(s, dealer)))
    s = s.during(year, year)
    month = dealer.pick(sorted(set(range(1, 13)) - set(dealer.months_of(replace(s, filters=())))))
    return _unanswerable(replace(s, month=month), dealer)


def absent_band(s: Slice, dealer: Dealer) -> Phrasing:
    along = dealer.pick([each for each in s.table.having("coordinate") if each.is_vertical])
    others = tuple(each for each in s.filters if each.column != along.name)
    # It lies just beyond every row of that period and place, whatever was measured there.
    [(high,)] = dealer.rows(
        f"select max({along.sql})::DOUBLE {Slice(s.table, along, others, years=s.years).rows}"
    )
    require(high and 0 < high <= along.high)
    step = 10 ** math.floor(math.log10(high))
    low = (math.floor(round(high / step, 6)) + 1) * step
    return _unanswerable(replace(s, filters=(between(along, low, low + step), *others)), dealer)


def absent_pair(s: Slice, dealer: Dealer) -> Phrasing:
    """A label that the table has, but not within this slice."""
    require(s.filters or s.years)
    label = dealer.pick(dealer.labels(s))
    held = dealer.rows(f"select distinct {label.sql}::VARCHAR {replace(s, traps=()).rows}")
    known = dealer.values(replace(s, filters=(), years=None), label)
    return _unanswerable(
        s.where(equal_to(label, dealer.pick([each for each in known if (each,) not in held]))), dealer
    )


def _over(widths: tuple[int, ...], *writers: Callable[[Slice, Dealer], Phrasing]) -> list[Template]:
    return [Template(each, widths) for each in writers]


TEMPLATES = {
    "retrieval": _over(SHORT, mean, mean, median, extreme, total, summary, peak_date, places_above, look_up)
    + _over(MEDIUM, count_above, share_above),
    "integration": _over(LONG, in_peak_year, yearly_correlation, in_high_years)
    + _over(SHORT, joined_label, joined_threshold, with_zeros),
    "analysis": _over(LONG, trend, peak_year, yearly_range, anomaly)
    + _over(MEDIUM, deviation, yearly_peaks, change, peak_month, top_label, contrast, correlation, gradient)
    + _over((5, 5, 10), yearly_means, yearly_means, daily_trend),
    "unanswerable": _over(SHORT, absent_year, absent_year, absent_month, absent_band, absent_pair),
}
"""By tier. One that is listed twice is dealt twice as often."""
NEEDS: dict[Callable[[Slice, Dealer], Phrasing], Callable[[Slice], object]] = {
    total: lambda s: s.is_amount and s.measure.is_whole,
    peak_date: lambda s: s.table.day,
    daily_trend: lambda s: s.table.day and len(s.table.years) <= SHORT_RECORD,
    peak_month: lambda s: s.table.month,
    correlation: lambda s: not s.variable,
    gradient: lambda s: s.table.having("coordinate"),
    joined_label: lambda s: any(each.parent.having("category", "key") for each in s.table.links),
    joined_threshold: lambda s: any(each.parent.having("measure") for each in s.table.links),
    with_zeros: lambda s: s.lacks_zeros,
    absent_year: lambda s: s.table.year,
    absent_month: lambda s: s.table.month and not s.lacks_zeros,
    absent_band: lambda s: any(each.is_vertical for each in s.table.having("coordinate")),
    absent_pair: lambda s: not s.lacks_zeros,
}
"""What a template needs of a series. It is checked before any query is run."""
ZERO_PROOF = {"extreme", "total", "count_above", "peak_date", "places_above", "yearly_peaks", "with_zeros"}
"""Templates whose values absent zeros would not change, or which say how those count."""
