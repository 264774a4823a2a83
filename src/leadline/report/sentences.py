"""A study's result in a few sentences: what was compared, by how much, how surely, and at what cost."""

from collections.abc import Iterator, Mapping, Sequence

from leadline.core.agents import is_offline
from leadline.core.grouping import grouped
from leadline.core.labels import version_numbers
from leadline.core.phrases import counted, listed
from leadline.core.results import CORRECT, Result
from leadline.report.declaration import agent_of, condition_of
from leadline.report.tables import decimals, dollars, points, with_doubts, with_interval
from leadline.results.contrasts import contrast
from leadline.results.table import ResultsTable
from leadline.results.versions import series_name

MOST_RIVALS = 3
SURENESS = {
    "higher": "beyond noise",
    "lower": "beyond noise",
    "within noise": "within noise",
    "too few clusters": "with too few clusters to tell it from noise",
    "undecided": "with a reference still undecided",
    "incomplete": "with no verdict while missing scores or doubtful marks could change it",
}


def result_sentences(table: ResultsTable, scores: Mapping[str, str], noun: str = "case") -> str:
    """Describe the first agent listed, under its last condition. Choosing the best one would flatter it.

    `scores` gives the title of each score to state. Rivals are compared on the first.
    """
    titles = {name: title.replace("_", " ") for name, title in scores.items() if table.case_means(name)}
    if not titles:
        return "No trial has been scored."
    main = next(iter(titles))
    cells = current_cells([cell for cell in table.cells if cell.case_means(main)])
    agent = agent_of(min(cells, key=lambda cell: (is_superseded(cell), standing(cell.first.role))))
    subject = [cell for cell in cells if agent_of(cell) == agent][-1]
    said = listed(
        f"{title} {_mean(subject, name, as_percent=table.is_share(name))}"
        for name, title in titles.items()
        if subject.case_means(name)
    )
    cases = counted(len(subject.case_means(main)), noun)
    parts = [f"On {cases}, {agent} under the condition {condition_of(subject)} scored: {said}."]
    parts += _comparisons(subject, cells, main, titles[main])
    if len(parts) == 1:
        parts.append("No other agent or condition was run to compare it with.")
    return " ".join([*parts, "Ranges are 95% intervals."])


def current_cells(cells: Sequence[ResultsTable]) -> list[ResultsTable]:
    """Without the earlier versions of skills and servers. If today's has not run, the latest stands in."""

    def age(cell: ResultsTable) -> tuple[bool, list[int]]:
        row = cell.first
        return row.condition == row.base_condition, version_numbers(cell.header.versions(row.cell))

    return [max(same, key=age) for same in grouped(cells, lambda cell: series_name(cell.first)).values()]


def is_superseded(cell: ResultsTable) -> bool:
    """Other settings, or a later import, have taken its model's name."""
    return cell.results[0].cell.superseded


def standing(role: str) -> int:
    """A sort key that puts real agents first, then baselines, then ceilings."""
    return {"baseline": 1, "ceiling": 2}.get(role, 0)


def cost_text(results: Sequence[Result]) -> str:
    if not (results := [result for result in results if not is_offline(result.cell.contestant.role)]):
        return "No model was run, so it cost nothing."
    if not (results := [result for result in results if result.cell.contestant.role != "person"]):
        return ""
    outcomes = {record.key: record.outcome for result in results for record in result.records}.values()
    if not (priced := [each.spent_usd for each in outcomes if each.priced]):
        return "Its cost is not known."
    unknown = (
        "" if len(priced) == len(outcomes) else f", besides {len(outcomes) - len(priced)} of unknown cost"
    )
    reused = ", without the replies that were replayed" if any(each.replayed for each in results) else ""
    return f"Its {counted(len(priced), 'trial')} cost {dollars(sum(priced))}{reused}{unknown}."


def _comparisons(
    subject: ResultsTable, cells: Sequence[ResultsTable], score: str, title: str
) -> Iterator[str]:
    agent, condition = agent_of(subject), subject.first.condition
    others = [cell for cell in cells if cell is not subject]
    rivals = {f"the condition {condition_of(cell)}": cell for cell in others if agent_of(cell) == agent}
    rivals |= {agent_of(cell): cell for cell in others if cell.first.condition == condition}
    for name, rival in list(rivals.items())[:MOST_RIVALS]:
        if not (found := contrast(rival, subject, score)):
            continue
        value, _, ends = points(found.difference).partition(" ")
        change = f"{value} points {ends}".strip() if found.in_points else decimals(found.difference)
        yield f"Against {name}, the difference in {title} is {change}."
        yield found.sentence


def _mean(cell: ResultsTable, score: str, *, as_percent: bool) -> str:
    mean = cell.mean(score)
    text = with_interval(mean).replace("–", " to ") if as_percent else decimals(mean)
    return with_doubts(text, *cell.doubts()) if score == CORRECT else text
