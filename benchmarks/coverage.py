"""How often Leadline's 95% intervals hold the true mean, on synthetic scores. Prints Markdown.

python benchmarks/coverage.py [--simulations 4000] [--random 100]
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit, ndtri

from leadline.stats.intervals import Estimate, bootstrap_interval, mean_interval
from leadline.stats.paired import paired_bootstrap, paired_difference, verdict

CLUSTER_OF = np.repeat(np.arange(13), [6, 2, *[1] * 11])
DATASETS, RUNS = len(CLUSTER_OF), 5
QUESTIONS, REPEATS = 24, 3
CRASHED = 0.2
"""What a crash leaves of a score."""


@dataclass(frozen=True)
class Datasets:
    """19 datasets in 13 clusters, with logit-normal scores. With `shift`, a weaker side comes first."""

    logit: float
    cluster_sd: float
    dataset_sd: float
    crashes: float = 0.0
    crash_unit: str = "run"
    shift: float | None = None
    interaction_sd: float = 0.0

    groups = CLUSTER_OF.tolist()

    def draw(self, random: np.random.Generator, count: int) -> list[np.ndarray]:
        """Each side's mean score for each simulation and dataset."""
        normal = partial(_by_unit, random.standard_normal, count)
        level = self.logit + self.cluster_sd * normal("cluster") + self.dataset_sd * normal("dataset")
        kept = np.where(_by_unit(random.random, count, self.crash_unit) < self.crashes, CRASHED, 1)
        scores = expit(level + 0.5 * normal("run"))
        if self.shift is None:
            return [(scores * kept).mean(axis=2)]
        weaker = level - self.shift + self.interaction_sd * (normal("cluster") + normal("dataset"))
        return [(expit(weaker + 0.5 * normal("run")) * kept).mean(axis=2), scores.mean(axis=2)]

    def unchanged(self, random: np.random.Generator, count: int) -> list[np.ndarray]:
        """Two sides that share each dataset's difficulty, and have their own noise and crashes."""
        normal = partial(_by_unit, random.standard_normal, count)
        level = self.logit + self.cluster_sd * normal("cluster") + self.dataset_sd * normal("dataset")

        def side() -> np.ndarray:
            own = self.interaction_sd * (normal("cluster") + normal("dataset")) + 0.5 * normal("run")
            kept = np.where(_by_unit(random.random, count, self.crash_unit) < self.crashes, CRASHED, 1)
            return (expit(level + own) * kept).mean(axis=2)

        return [side(), side()]


def _by_unit(source: Callable, count: int, unit: str) -> np.ndarray:
    """Random numbers that all the runs of one cluster, dataset or run share."""
    if unit == "cluster":
        return source((count, CLUSTER_OF.max() + 1, 1))[:, CLUSTER_OF]
    return source((count, DATASETS, RUNS if unit == "run" else 1))


@dataclass(frozen=True)
class Questions:
    """24 questions, right or wrong, with one accuracy for each side."""

    accuracies: tuple[float, ...]
    correlation: float
    """The share of the latent variance that belongs to the question."""
    likeness: float = 0.7
    """The correlation of a question's difficulty between the sides."""

    groups = list(range(QUESTIONS))

    def draw(self, random: np.random.Generator, count: int) -> list[np.ndarray]:
        shared = random.standard_normal((count, QUESTIONS, 1))
        sides = []
        for accuracy in self.accuracies:
            difficulty = _blend(shared, random.standard_normal(shared.shape), self.likeness)
            latent = _blend(difficulty, random.standard_normal((count, QUESTIONS, REPEATS)), self.correlation)
            sides.append((latent < ndtri(accuracy)).mean(axis=2))
        return sides

    def unchanged(self, random: np.random.Generator, count: int) -> list[np.ndarray]:
        return replace(self, accuracies=self.accuracies[:1] * 2).draw(random, count)


def _blend(first: np.ndarray, second: np.ndarray, share: float) -> np.ndarray:
    return share**0.5 * first + (1 - share) ** 0.5 * second


Scenario = Datasets | Questions

NAMED: dict[str, Scenario] = {
    "Datasets, mid-range": Datasets(0.5, 1, 0.5),
    "Datasets, near the ceiling": Datasets(3.5, 1, 0.7),
    "Datasets, ceiling, strong clusters": Datasets(4, 1.6, 0.3),
    "Datasets, ceiling, no cluster effect": Datasets(3.5, 0, 1),
    "Datasets, 5% crash": Datasets(4.5, 0.5, 0.5, 0.05, "dataset"),
    "Datasets, 10% of clusters crash": Datasets(4.5, 0.5, 0.5, 0.1, "cluster"),
    **{f"Questions, {a}, correlation {c}": Questions((a,), c) for a in (0.5, 0.95) for c in (0.3, 0.7, 0.95)},
    "Paired datasets, no gap": Datasets(3.5, 1, 0.7, shift=0),
    "Paired datasets, a gap": Datasets(3.5, 1, 0.7, shift=1, interaction_sd=0.6),
    "Paired datasets, 10% crash": Datasets(3.5, 1, 0.7, 0.1, "dataset", shift=0),
    "Paired datasets, 15% of clusters crash": Datasets(3.5, 1, 0.7, 0.15, "cluster", shift=0),
    **{
        f"Paired questions, {before} to {after}, correlation {c}": Questions((before, after), c)
        for before, after in [(0.5, 0.5), (0.5, 0.95), (0.85, 0.95), (0.95, 0.99)]
        for c in (0.7, 0.95)
    },
}


def random_scenarios(random: np.random.Generator, count: int) -> Iterator[Scenario]:
    """A check on a method that was chosen on the named scenarios."""
    between = random.uniform
    for _ in range(count // 4):
        crash = between(0, 0.4), str(random.choice(["cluster", "dataset", "run"]))
        yield Datasets(between(0, 6), between(0, 3), between(0, 2), *crash)
        yield Datasets(between(0, 6), between(0, 2), 0.7, *crash, between(0, 2), between(0, 1.5))
        yield Questions((between(0.5, 0.995),), between())
        yield Questions((between(0.05, 0.995), between(0.5, 0.995)), between(), between())


class Simulation:
    def __init__(self, scenario: Scenario, random: np.random.Generator, count: int) -> None:
        means = [side.mean() for side in scenario.draw(random, 20_000)]
        self.paired = len(means) == 2
        self.truth = means[1] - means[0] if self.paired else means[0]
        sides = [side.tolist() for side in scenario.draw(random, count)]
        self.samples = [(*sample, scenario.groups) for sample in zip(*sides, strict=True)]
        twins = scenario.unchanged(random, 4 * count)  # A rate near its limit needs the finer estimate.
        self.unchanged = [(a.tolist(), b.tolist(), scenario.groups) for a, b in zip(*twins, strict=True)]

    def default(self) -> tuple[float, float]:
        return self._coverage_and_width(paired_difference if self.paired else mean_interval)

    def bootstrap(self) -> tuple[float, float]:
        return self._coverage_and_width(
            partial(paired_bootstrap if self.paired else bootstrap_interval, resamples=1999)
        )

    def rejections(self) -> float:
        return _found(self.samples)

    def false_alarms(self) -> float:
        """The share of verdicts of higher or lower, where both sides are the same agent."""
        return _found(self.unchanged)

    def _coverage_and_width(self, method: Callable[..., Estimate]) -> tuple[float, float]:
        ends = np.array([(found.low, found.high) for found in (method(*sample) for sample in self.samples)])
        covered = (ends[:, 0] <= self.truth) & (self.truth <= ends[:, 1])
        return float(covered.mean()), float(np.diff(ends).mean())


def _found(samples: list[tuple]) -> float:
    return float(np.mean([verdict(*sample) in ("higher", "lower") for sample in samples]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=4000)
    parser.add_argument("--random", type=int, default=100, help="the number of random scenarios")
    options = parser.parse_args()
    random = np.random.default_rng(1)
    print(
        "| Scenario | True value | Default: coverage | Width | Bootstrap: coverage | Width | Found | False |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for name, scenario in NAMED.items():
        run = Simulation(scenario, random, options.simulations)
        methods = " | ".join(f"{held:.1%} | {width:.2f}" for held, width in (run.default(), run.bootstrap()))
        rejected = f"{run.rejections():.0%}" if run.paired else ""
        print(
            f"| {name} | {run.truth:z.2f} | {methods} | {rejected} | {run.false_alarms():.1%} |", flush=True
        )
    others = (
        Simulation(each, random, options.simulations) for each in random_scenarios(random, options.random)
    )
    if measured := [(run.default()[0], run.false_alarms()) for run in others]:
        held, alarms = zip(*measured, strict=True)
        print(
            f"\n{len(held)} random scenarios: lowest coverage {min(held):.1%}, median {np.median(held):.1%}."
        )
        print(f"Their false alarms: highest {max(alarms):.1%}, median {np.median(alarms):.1%}.")


if __name__ == "__main__":
    main()
