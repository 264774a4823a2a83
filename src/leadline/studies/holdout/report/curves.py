"""The holdout report's figures."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from leadline.core.findings import Figure
from leadline.report.palette import styles
from leadline.stats.intervals import Bounds
from leadline.studies.holdout.nearest import BASELINE
from leadline.studies.holdout.report.comparisons import Measure, Series, mean_of, score
from leadline.studies.holdout.runs import Run

if TYPE_CHECKING:
    import matplotlib.figure
    from matplotlib.axes import Axes

Style = tuple[str, str]
Line = tuple[Sequence[Run], Measure]
BASELINE_STYLE = ("#6b7480", "x")
DODGE = 0.07
CAPTION = "Large marks are means with 95% intervals, and small ones are single runs."


def learning_curves(
    series: Sequence[Series],
    sets: Sequence[str],
    baseline: Callable[[str], Measure],
    metric: str,
    limits: Bounds | None = None,
) -> Figure:
    budgets = sorted({run.budget for each in series for run in each.runs})

    def draw(figure: "matplotlib.figure.Figure") -> None:
        for axes, name in zip(figure.subplots(1, len(sets), squeeze=False)[0], sets, strict=True):
            lines = _lines(series, name, baseline)
            points = {
                label: [([run for run in runs if run.budget == budget], measure) for budget in budgets]
                for label, (runs, measure) in lines.items()
            }
            _plot(axes, points, limits, joined=True)
            axes.set_xticks(range(len(budgets)), list(map(str, budgets)))
            axes.set(xlabel="budget of labels", ylabel=metric, title=f"{name} set")
        _legend(figure)

    return Figure("learning_curves", f"Score by budget. {CAPTION}", draw, (4.6 * len(sets), 4.6))


def difficulty_profile(
    series: Sequence[Series],
    sets: Sequence[str],
    baseline: Callable[[str], Measure],
    metric: str,
    limits: Bounds | None = None,
) -> Figure:
    budget = max(run.budget for each in series for run in each.runs)

    def draw(figure: "matplotlib.figure.Figure") -> None:
        points: dict[str, list[Line]] = {}
        for name in sets:
            for label, (runs, measure) in _lines(series, name, baseline).items():
                points.setdefault(label, []).append(([run for run in runs if run.budget == budget], measure))
        axes = figure.subplots()
        _plot(axes, points, limits, joined=False)
        axes.set_xticks(range(len(sets)), [name.replace("_", "\n") for name in sets])
        axes.set(ylabel=metric)
        _legend(figure)

    return Figure("difficulty", f"Score on each private set, with {budget} labels. {CAPTION}", draw)


def _lines(series: Sequence[Series], name: str, baseline: Callable[[str], Measure]) -> dict[str, Line]:
    slots = {(run.budget, run.slot): run for each in series for run in each.runs}
    lines: dict[str, Line] = {each.name: (each.runs, score(name)) for each in series}
    return lines | {BASELINE: (list(slots.values()), baseline(name))}


def _plot(axes: "Axes", points: Mapping[str, Sequence[Line]], limits: Bounds | None, *, joined: bool) -> None:
    """`points` gives each line's runs and measure at the positions 0, 1 and so on."""
    looks = styles(points) | {BASELINE: BASELINE_STYLE}
    dodge = min(DODGE if joined else 2 * DODGE, 0.7 / len(points))
    for number, (label, positions) in enumerate(points.items()):
        colour, marker = looks[label]
        places, means = [], []
        for position, (runs, measure) in enumerate(positions):
            place = position + dodge * (number - (len(points) - 1) / 2)
            values = [value for run in runs if (value := measure(run)) is not None]
            axes.plot([place] * len(values), values, ".", color=colour, alpha=0.45, markersize=5)
            if mean := mean_of(runs, measure, limits):
                places.append(place)
                means.append(mean.value)
                if mean.low is not None and mean.high is not None:
                    axes.vlines(place, mean.low, mean.high, color=colour, linewidth=1.2)
        dashes = "" if not joined else "--" if label == BASELINE else "-"
        axes.plot(places, means, color=colour, marker=marker, linestyle=dashes, linewidth=1.2, label=label)
    axes.set_xlim(-0.5, max(map(len, points.values())) - 0.5)
    axes.grid(axis="y")


def _legend(figure: "matplotlib.figure.Figure") -> None:
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower left")
