"""How often each verdict finds a change, and how often it is a false alarm.

    python benchmarks/verdicts.py [DATA_FOLDER]

The folder holds `calcofi/pilot/` and `repeated_trials/`. Without it, only synthetic agents are run.
"""

import sys
from collections.abc import Iterable, Iterator
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from scipy.special import expit

from leadline.stats import paired
from leadline.stats.intervals import UNIT
from leadline.stats.shuffling import CaseTrials, Shuffle, standing
from leadline.studies.readiness.questions import Question
from leadline.studies.readiness.scoring import mark_answer

AGENTS = {"pilot-like": (3.0, 5.0), "noisy": (1.2, 1.5)}  # The mean and spread of the questions' logits
CHANGES = ("none", "breaks 1", "breaks 3", "breaks 5", "all lose 10 points", "4 up, 4 down")
STUDIES, HISTORIES, RELEASES, REPEATS = 1000, 150, 30, 3
FOUND = ("higher", "lower")

Study = tuple[np.ndarray, np.ndarray, float | None]
"""Each side's marks, a row for each case, and the true change if it is known."""

random = np.random.default_rng(1)


def draw(chances: np.ndarray) -> np.ndarray:
    return (random.random((len(chances), REPEATS)) < chances[:, None]).astype(float)


def shuffle(before: np.ndarray, after: np.ndarray) -> Shuffle:
    return Shuffle(list(map(CaseTrials, before.tolist(), after.tolist())))


def synthetic(agent: str, count: int, change: str) -> Study:
    before = expit(random.normal(*AGENTS[agent], count))
    after = before.copy()
    if change.startswith("breaks"):
        after[random.choice(np.flatnonzero(before > 0.5), int(change.split()[1]), replace=False)] = 0
    elif change == "all lose 10 points":
        after *= 1 - 0.1 / before.mean()
    elif change == "4 up, 4 down":
        before[:8], after[:8] = np.repeat([1, 0], 4), np.repeat([0, 1], 4)
    return draw(before), draw(after), after.mean() - before.mean()


def print_row(agent: str, change: str, studies: Iterable[Study]) -> None:
    these, new, sizes, held = [], [], [], []
    for before, after, truth in studies:
        trials = shuffle(before, after)
        these.append(trials.verdict in FOUND)
        if len(before) < 100:  # Beyond 40 clusters that differ, the sign-flip test takes too long to repeat.
            new.append(paired.verdict(before.mean(1), after.mean(1), range(len(before))) in FOUND)
        if not these[-1]:
            sizes.append(trials.ruled_out(UNIT))
        if truth is not None:
            held.append(these[-1] or abs(truth) <= sizes[-1])
    shares = [f"{np.mean(each):.1%}" if each else "" for each in (these, new, held)]
    size = f"{100 * np.median(sizes):.0f}" if sizes else ""
    figures = [agent, len(before), change, len(these), *shares[:2], size, shares[2]]
    print(f"| {' | '.join(map(str, figures))} |", flush=True)


def pilot_marks(folder: Path) -> dict[tuple[str, str], np.ndarray]:
    """By run and condition, as Leadline marks the answers."""
    runs = pd.read_csv(next(folder.glob("runs_*.csv")), dtype=str, keep_default_na=False)
    gold = pd.read_csv(folder / "reference_answers.csv", dtype=str, keep_default_na=False).set_index("id")
    listed = yaml.safe_load((folder / "questions.yml").read_text())["questions"]
    questions = {each["id"]: Question.model_validate(each) for each in listed}
    runs["correct"] = [
        mark_answer(f"FINAL ANSWER: {answer}", questions[case], gold["reference"][case])
        .scores["correct"]
        .value
        for case, answer in zip(runs["id"], runs["answer"], strict=True)
    ]
    cells = runs.groupby(["run_id", "condition"])
    return {name: own.pivot_table("correct", "id", "rep").to_numpy() for name, own in cells}


def with_broken(marks: np.ndarray, count: int) -> Study:
    """Fresh trials at each case's real rate, and again with some cases that it mostly gets right at zero."""
    before = marks.mean(1)
    after = before.copy()
    after[random.choice(np.flatnonzero(before > 0.5), count, replace=False)] = 0
    return draw(before), draw(after), after.mean() - before.mean()


def real_rows(folder: Path) -> Iterator[tuple[str, str, Iterable[Study]]]:
    pilot = pilot_marks(folder / "calcofi/pilot")
    release = {run: marks for (run, condition), marks in pilot.items() if condition == "release"}
    yield (
        "CalCOFI pilot",
        "raw files to release",
        [(pilot[run, "raw"], release[run], None) for run in release],
    )
    splits = [(each[:, [one]], np.delete(each, one, 1), 0.0) for each in pilot.values() for one in range(3)]
    yield "CalCOFI pilot", "none: one repeat against two", splits
    yield "CalCOFI pilot", "breaks 3", (with_broken(each, 3) for each in [*release.values()] * 100)
    airline = pd.read_csv(folder / "repeated_trials/gpt-4o-airline_rewards.csv")
    marks = airline.pivot_table("reward", "task_id", "trial").to_numpy()
    halves = [(marks[:, [0, one]], np.delete(marks, [0, one], 1), 0.0) for one in (1, 2, 3)]
    singles = [(marks[:, [one]], marks[:, [other]], 0.0) for one, other in combinations(range(4), 2)]
    yield "tau-bench airline", "none: two against two, one against one", halves + singles
    yield "tau-bench airline", "breaks 3", (with_broken(marks, 3) for _ in range(300))


def print_history(agent: str, decline: float) -> None:
    """Each release against the one before and against the first, as `leadline history` does."""
    steps = [(new - 1, new) for new in range(1, RELEASES)]
    places = steps + [(0, new) for new in range(2, RELEASES)]
    found = []
    for _ in range(HISTORIES):
        chances = expit(random.normal(*AGENTS[agent], 24))
        marks = [draw(chances * (1 - lost / chances.mean())) for lost in np.linspace(0, decline, RELEASES)]
        ps = [shuffle(marks[old], marks[new]).p() for old, new in places]
        found.append((min(ps[: len(steps)]) <= paired.ALPHA, any(standing(ps))))
    shares = " | ".join(f"{each:.0%}" for each in np.mean(found, axis=0))
    print(f"| {agent} | {f'loses {100 * decline:.0f} points in all' if decline else 'none'} | {shares} |")


def main(folder: str = "") -> None:
    print("| Agent | Cases | Change | Studies | These cases | New cases | Rules out | Holds |")
    print("|---|--:|---|--:|--:|--:|--:|--:|")
    for agent in AGENTS:
        for change in CHANGES:
            print_row(agent, change, (synthetic(agent, 24, change) for _ in range(STUDIES)))
        for change in ("none", "breaks 3", "breaks 10"):
            print_row(agent, change, (synthetic(agent, 250, change) for _ in range(STUDIES // 5)))
    for row in real_rows(Path(folder)) if folder else ():
        print_row(*row)
    print("\n| Agent | Change | Some step has a verdict | Some verdict stands |\n|---|---|--:|--:|")
    for agent in AGENTS:
        for decline in (0, 0.2):
            print_history(agent, decline)


if __name__ == "__main__":
    main(*sys.argv[1:])
