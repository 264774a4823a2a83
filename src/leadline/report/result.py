"""A study's result in a few sentences: what was compared, by how much, how surely, and at what cost."""

from collections.abc import Iterator, Sequence

from leadline.core.agents import is_offline
from leadline.core.phrases import counted, listed
from leadline.core.plans import AnyStudy
from leadline.core.results import Result
from leadline.report.cells import CellResults, split_cells
from leadline.report.tables import decimals, dollars, points, with_interval
from leadline.stats import paired
from leadline.stats.intervals import Estimate
from leadline.stats.summary import is_share, score_mean

MOST_RIVALS = 3
SURENESS = {
    "higher": "beyond noise",
    "lower": "beyond noise",
    "within noise": "within noise",
    "too few clusters": "with too few clusters to tell it from noise",
    "undecided": "with a reference still undecided",
}


def result_text(
    study: AnyStudy,
    results: Sequence[Result],
    noun: str = "case",
    scores: Sequence[str] = (),
    among: Sequence[Result] = (),
) -> str:
    """Describe the first agent listed, under its last condition. Choosing the best one would flatter it.

    `among` narrows what is compared. The cost is that of all `results`.
    """
    names = [
        name for name in scores or study.headline if any(each.value(name) is not None for each in results)
    ]
    if not names:
        return "No trial has been scored."
    cells = [cell for cell in split_cells(among or results) if cell.values(names[0])]
    first = min(cells, key=lambda cell: (cell.contestant.superseded, standing(cell.contestant.role)))
    subject = [cell for cell in cells if cell.agent == first.agent][-1]
    means = {name: mean for name in names if (mean := score_mean(study, subject.results, name))}
    said = (
        f"{_title(study, name)} {_mean(mean, is_share(study, results, name))}" for name, mean in means.items()
    )
    cases = counted(len(subject.case_means(names[0])), noun)
    parts = [f"On {cases}, {subject.agent} under the condition {subject.condition} scored: {listed(said)}."]
    parts += _comparisons(study, subject, cells, names[0])
    if len(parts) == 1:
        parts.append("No other agent or condition was run to compare it with.")
    return " ".join([*parts, "Ranges are 95% intervals.", cost_text(results)])


def standing(role: str) -> int:
    """A sort key that puts real agents first, then baselines, then ceilings."""
    return {"baseline": 1, "ceiling": 2}.get(role, 0)


def cost_text(results: Sequence[Result]) -> str:
    if all(is_offline(result.cell.contestant.role) for result in results):
        return "No model was run, so it cost nothing."
    outcomes = {record.key: record.outcome for result in results for record in result.records}.values()
    if not (priced := [each.usage.usd for each in outcomes if each.priced]):
        return "Its cost is not known."
    unknown = (
        "" if len(priced) == len(outcomes) else f", besides {len(outcomes) - len(priced)} of unknown cost"
    )
    return f"Its {counted(len(priced), 'trial')} cost {dollars(sum(priced))}{unknown}."


def _comparisons(
    study: AnyStudy, subject: CellResults, cells: Sequence[CellResults], score: str
) -> Iterator[str]:
    rivals = {f"the condition {cell.condition}": cell for cell in cells if cell.agent == subject.agent}
    rivals |= {cell.agent: cell for cell in cells if cell.condition == subject.condition}
    for name, rival in [pair for pair in rivals.items() if pair[1] is not subject][:MOST_RIVALS]:
        if not (pairs := rival.paired_with(subject, score)).groups:
            continue
        if is_share(study, [*subject.results, *rival.results], score):
            value, _, ends = points(paired.paired_difference(*pairs)).partition(" ")
            change = f"{value} points {ends}".strip()
        else:
            change = decimals(paired.paired_difference(*pairs, bounds=study.score_ranges.get(score)))
        sureness = SURENESS[paired.verdict(*pairs)]
        yield f"Against {name}, the difference in {_title(study, score)} is {change}, {sureness}."


def _title(study: AnyStudy, score: str) -> str:
    return study.headline.get(score, score).replace("_", " ")


def _mean(mean: Estimate, as_percent: bool) -> str:
    return with_interval(mean).replace("–", " to ") if as_percent else decimals(mean)
