"""Chooses among the drafter's candidates those that fill the largest gaps, in a mix of tiers and groups."""

from collections import Counter
from collections.abc import Collection, Generator, Sequence
from itertools import islice
from math import ceil, sqrt

from leadline.core.grouping import grouped
from leadline.studies.readiness.coverage.noticing import BreakableRelease, Probe, breakable
from leadline.studies.readiness.coverage.planting import Planted
from leadline.studies.readiness.drafting.drafter import ROUND, SPARE, Drafter
from leadline.studies.readiness.on_release import StudyOnRelease
from leadline.studies.readiness.questions import Question

CANDIDATES_PER_DRAFT = 1.5
DRAFTS_PER_GROUP = 3
"""On average, at most."""
SLICES_PER_DRAFT = 3
"""For each kind of defect. The columns share them, so a wide release has few in each."""
TRIED_AT_ONCE = 6
RUNS_PER_DRAFT = 15
ROWS_PER_RUN = 50_000
"""A run on a table counts once more for each of these. Runs are counted, as timing them would not repeat."""


def gap_filling_drafts(
    study: StudyOnRelease, count: int, seed: int, earlier: Sequence[Question], taken: Collection[str]
) -> Generator[Question, None, None]:
    """Checked drafts: `count` that are chosen together, and then more for as long as the drafter has any.

    The study's questions and the `earlier` drafts have filled their gaps already. No draft has a `taken` id.
    """
    name, seconds = study.key.anchor, study.config.query_seconds
    asked = [*study.key.asked_on(study.all_questions(), name), *earlier]
    with Drafter(study) as drafter, breakable(study.sources.database(name), seconds) as release:
        targets = sum(1 + len(table.having("measure")) for table in drafter.tables)
        slices = ceil(SLICES_PER_DRAFT * count / max(targets, 1))
        search = _GreedyCover(release, release.defects(drafter.tables, f"drafting {seed}", slices), count)
        present = release.probes((each, each.sql_on(name, study.key.order)) for each in asked)
        drawn = drafter.candidates(seed, ((each.question, each.text) for each in present))
        supply = (each for each in drawn if each.question.id not in taken)
        candidates, chosen, waiting = {}, list[Probe](), list[Probe]()
        while True:
            # Each round of checks has a high fixed cost, so a few are chosen to stand in for any that fail.
            missing = max(count - len(chosen), 0) + count // 10 + SPARE
            for each in islice(supply, max(0, ceil(CANDIDATES_PER_DRAFT * missing) - len(waiting))):
                if probe := release.probe(each.question, str(each.question.sql), each.result):
                    candidates[probe] = each
                    waiting.append(probe)
            if not (picked := search.pick(missing, waiting, present, chosen)):
                return
            # A candidate that fails a check leaves its gaps open for the next round.
            passed = drafter.checked([candidates[each] for each in picked], missing)
            sound = {each.id: each for each in passed}
            chosen += [each for each in picked if each.question.id in sound]
            yield from sound.values()


class _GreedyCover:
    """A greedy cover of the planted defects. It runs only the candidates that look best."""

    def __init__(self, release: BreakableRelease, planted: Sequence[Planted], count: int) -> None:
        self._release, self._runs_left = release, float(RUNS_PER_DRAFT * count)
        self._by_target = grouped(planted, lambda each: each.target)
        # The root lets small tables have their turn before a large one's last slices.
        self._weights = {
            each: sqrt(target.values) / (1 if each.slice is None else len(own))
            for target, own in self._by_target.items()
            for each in own
        }
        self._open = set[Planted]()
        self._untried: dict[Probe, list[Planted]] = {}
        self._noticed: dict[Probe, list[Planted]] = {}
        self._tries, self._hits = Counter[object](), Counter[object]()

    def pick(
        self, count: int, waiting: list[Probe], present: list[Probe], chosen: list[Probe]
    ) -> list[Probe]:
        """Takes them out of `waiting`."""
        self._open = set(self._weights)
        for probe in (*present, *chosen):
            self._close(probe)
        taken, total = list(chosen), len(chosen) + count
        while waiting and len(taken) < total:
            tiers = Counter(each.question.tier for each in taken)
            groups = Counter(each.question.group for each in taken)
            unused = [each for each in waiting if each.question.group not in groups]
            allowed = unused if unused and len(taken) >= DRAFTS_PER_GROUP * len(groups) else waiting
            by_tier = grouped(allowed, lambda each: each.question.tier)
            tier = min(by_tier, key=lambda each: (tiers[each] + 0.5) / ROUND.count(each))
            best = self._best(by_tier[tier], groups)
            self._close(best)
            waiting.remove(best)
            taken.append(best)
        return taken[len(chosen) :]

    def _best(self, probes: list[Probe], groups: Counter[str | None]) -> Probe:
        """Where none would notice more, it is the first of the least used group."""

        def promise(probe: Probe) -> tuple[float, int]:
            used = groups[probe.question.group]
            return self._gain(probe) / sqrt(1 + used), -used

        promises = {each: promise(each) for each in probes}
        while untried := self._open_and_untried(best := max(promises, key=promises.__getitem__)):
            self._try(best, untried[:: ceil(len(untried) / TRIED_AT_ONCE)])
            promises |= {each: promise(each) for each in probes if each.question.group == best.question.group}
        return best

    def _gain(self, probe: Probe) -> float:
        """What it has noticed, and of the rest the share that its group has noticed so far."""
        group = probe.question.group
        hoped = sum(self._weights[each] for each in self._open_and_untried(probe))
        known = sum(self._weights[each] for each in self._noticed[probe] if each in self._open)
        return known + hoped * (self._hits[group] + 1) / (self._tries[group] + 1)

    def _open_and_untried(self, probe: Probe) -> list[Planted]:
        if probe not in self._untried:
            targets = [] if probe.question.kind == "none" else self._by_target.values()
            self._noticed[probe] = []
            self._untried[probe] = [
                each
                for own in targets
                for each in own
                if probe.may_notice(each) and probe.is_about(each.slice)
            ]
        return [each for each in self._untried[probe] if each in self._open]

    def _try(self, probe: Probe, defects: Sequence[Planted]) -> None:
        """Once the runs are spent, a question is taken to notice what it reads."""
        for defect in defects:
            is_hit = self._runs_left <= 0 or self._release.notices(probe, defect)
            self._runs_left -= 1 + defect.target.table.rows / ROWS_PER_RUN
            self._untried[probe].remove(defect)
            self._noticed[probe] += [defect] * is_hit
            self._tries[probe.question.group] += 1
            self._hits[probe.question.group] += is_hit

    def _close(self, probe: Probe) -> None:
        self._try(probe, self._open_and_untried(probe))
        self._open.difference_update(self._noticed[probe])
