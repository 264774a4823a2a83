"""Measures how often `confirm` names the cases that changed, how often a wrong one, and at what cost.

    python benchmarks/confirming.py pilot-like|noisy|stopping [STUDIES]
    python benchmarks/confirming.py real STUDIES FOLDER

The folder holds `calcofi/pilot/` and `repeated_trials/`. Trials are counted on both sides and in both
directions, with the first repeat.
"""

import sys
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from scipy.special import expit

from leadline.stats.confirming import Finding, StoredScores, choose_suspects, judge, next_pairs
from leadline.studies.readiness.questions import Question
from leadline.studies.readiness.scoring import mark_answer

SEED = 2  # The constants were tuned on seed 1.
AGENTS = {"pilot-like": (3.0, 5.0), "noisy": (1.2, 1.5)}  # The mean and spread of the questions' logits


@dataclass
class World:
    """Each case's true chance of a right answer on both sides, and what has been bought."""

    before: np.ndarray
    after: np.ndarray
    random: np.random.Generator
    moved: set[int] = field(default_factory=set)
    trials: int = 0

    def __post_init__(self) -> None:
        self.stored = {str(i): StoredScores([], [], i in self.moved) for i in range(len(self.before))}
        self.suspects, self.pairs = [], {case: [] for case in self.stored}

    def pair(self, case: str) -> tuple[float, float]:
        self.trials += 2
        return tuple(float(self.random.random() < side[int(case)]) for side in (self.before, self.after))

    def run_a_repeat(self) -> None:
        for case, own in self.stored.items():
            before, after = self.pair(case)
            self.stored[case] = StoredScores([*own.before, before], [*own.after, after], own.moved)

    def confirm(self, most_pairs: int) -> list[Finding]:
        self.suspects += choose_suspects(self.stored, self.suspects)
        findings = {each.suspect.case: each for each in judge(self.suspects, self.stored, self.pairs)}
        while cases := next_pairs(list(findings.values()), most_pairs):
            most_pairs -= len(cases)
            for case in cases:
                self.pairs[case].append(self.pair(case))
            bought = [each for each in self.suspects if each.case in cases]
            findings |= {each.suspect.case: each for each in judge(bought, self.stored, self.pairs)}
        return list(findings.values())


def once(world: World) -> list[Finding]:
    world.run_a_repeat()
    return world.confirm(5 * len(world.before))


def again_and_again(world: World) -> list[Finding]:
    """A user who wants a finding: after each of five repeats, two runs cut short and a long one."""
    findings = []
    for _ in range(5):
        world.run_a_repeat()
        for most in (*world.random.integers(1, 10, 2), 200):
            findings += world.confirm(most)
    return findings


def changed(before: np.ndarray, change: str, random: np.random.Generator) -> World:
    after, moved = before.copy(), set()
    if change.startswith(("breaks", "mends")):
        breaks = change.startswith("breaks")
        able = np.flatnonzero((before > 0.5) == breaks)
        chosen = random.permutation(able)[: int(change.split()[1].rstrip(","))]
        after[chosen] = not breaks
        if change.endswith("moved"):  # The data moved under those, and under as many others.
            others = np.setdiff1d(np.arange(len(before)), chosen)
            moved = {*chosen, *random.permutation(others)[: len(chosen)]}
    elif change == "3 keep a third":
        after[random.permutation(np.flatnonzero(before > 0.8))[:3]] /= 3
    elif change == "all lose 10 points":
        after = before * (1 - 0.1 / before.mean())
    elif change == "4 up, 4 down":
        before[:8], after[:8] = [1] * 4 + [0] * 4, [0] * 4 + [1] * 4
    return World(before, after, random, moved)


def synthetic(agent: str, count: int, change: str, random: np.random.Generator) -> World:
    rates = np.full(count, 0.5) if agent == "coin" else expit(random.normal(*AGENTS[agent], count))
    return changed(rates, change, random)


def resampled(rates: list[np.ndarray], change: str, random: np.random.Generator) -> World:
    """One real agent, whose trials are drawn with replacement from its stored ones."""
    return changed(rates[random.integers(len(rates))].copy(), change, random)


def measure(make: Callable[..., World], user: Callable, studies: int, seed: list[int]) -> list[str]:
    random = np.random.default_rng(seed)
    named, due, wrong, trials = 0, 0, np.zeros(2), 0
    for _ in range(studies):
        world = make(random)
        findings, gain = user(world), world.after - world.before
        broke, mended = (
            list({int(each.suspect.case) for each in findings if each.state == state})
            for state in ("broke", "mended")
        )
        named += (gain[broke] < -0.5).sum() + (gain[mended] > 0.5).sum()
        due += (abs(gain) > 0.5).sum()
        wrong += (gain[broke] >= 0).any(), (gain[mended] <= 0).any()
        trials += world.trials
    shares = [f"{each:.1%}" for each in wrong / studies]
    return [f"{named / due:.0%}" if due else "", *shares, f"{trials / studies:.0f}"]


def pilot_rates(folder: Path) -> pd.DataFrame:
    """Each question's share of right answers, by condition and model, as Leadline marks them."""
    runs = pd.read_csv(next(folder.glob("runs_*.csv")), dtype=str, keep_default_na=False)
    references = pd.read_csv(folder / "reference_answers.csv", dtype=str, keep_default_na=False)
    references = references.set_index("id")["reference"]
    listed = yaml.safe_load((folder / "questions.yml").read_text())["questions"]
    questions = {each["id"]: Question.model_validate(each) for each in listed}
    runs["correct"] = [
        mark_answer(f"FINAL ANSWER: {answer}", questions[case], references[case]).scores["correct"].value
        for case, answer in zip(runs["id"], runs["answer"], strict=True)
    ]
    return runs.pivot_table("correct", "id", ["condition", "run_id"])


def real_rows(folder: Path) -> Iterator[tuple]:
    pilot = pilot_rates(folder / "calcofi/pilot")
    airline = pd.read_csv(folder / "repeated_trials/gpt-4o-airline_rewards.csv")
    agents = {
        "CalCOFI pilot": [rates.to_numpy() for _, rates in pilot["release"].items()],
        "tau-bench airline": [airline.groupby("task_id")["reward"].mean().to_numpy()],
    }
    for agent, rates in agents.items():
        for change in ("none", "breaks 3"):
            yield agent, len(rates[0]), change, partial(resampled, rates, change), once

    def raw_to_release(random: np.random.Generator) -> World:
        model = random.choice(pilot["release"].columns)
        return World(pilot["raw", model].to_numpy(), pilot["release", model].to_numpy(), random)

    yield "CalCOFI pilot", len(pilot), "raw files to release", raw_to_release, once


def synthetic_rows(agent: str) -> Iterator[tuple]:
    changes = ["none", "breaks 1", "breaks 3", "breaks 3, 6 moved", "mends 3", "3 keep a third"]
    for change in (*changes, "all lose 10 points", "4 up, 4 down"):
        yield agent, 24, change, partial(synthetic, agent, 24, change), once
    for change in ("none", "breaks 10"):
        yield agent, 250, change, partial(synthetic, agent, 250, change), once


def stopping_rows() -> Iterator[tuple]:
    for agent in (*AGENTS, "coin"):
        yield agent, 24, "none, rerun 15 times", partial(synthetic, agent, 24, "none"), again_and_again


def main(part: str, studies: str = "1000", folder: str = ".") -> None:
    rows = {agent: synthetic_rows(agent) for agent in AGENTS}
    rows |= {"stopping": stopping_rows(), "real": real_rows(Path(folder))}
    print("| Agent | Cases | Change | Named | A wrong `broke` | A wrong `mended` | Trials |")
    print("|---|--:|---|--:|--:|--:|--:|")
    for agent, count, change, make, user in rows[part]:
        seed = [SEED, zlib.crc32(f"{agent} {count} {change}".encode())]
        figures = measure(make, user, int(studies) // (10 if count > 100 else 1), seed)
        print(f"| {agent} | {count} | {change} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
