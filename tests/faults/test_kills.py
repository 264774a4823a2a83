"""SIGKILL at random points, while the provider is failing too."""

import json
import random
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil
import pytest

from leadline.core.running.budget import Ledger
from tests.support import needs
from tests.support.paid_project import CALL_USD, alive, finished, key_sent, store_of, wait_until
from tests.support.scripted import Reply, http_error, use
from tests.support.small_study import asked, knows, question, write_questions, write_release

SEED = 7
CONCURRENCY = 3
RUN = (
    *("run", "model=sonnet-5-5", "condition=release", "tracking=off", "max_usd=50"),
    *(f"concurrency={CONCURRENCY}", "model.backoff_seconds=0.01", "model.retries=30"),
)
FAULTS = (http_error(429), http_error(529), Reply("Let me", fault="cut"), Reply("Let me", fault="reset"))


class FailingProvider:
    """Fails a quarter of all calls, and keeps its own books. Each run has its own key, which names it."""

    def __init__(self):
        self.nap = f"900.{time.time_ns()}"
        self.calls, self.whole = [], Counter()

    def __call__(self, request):
        chance = random.Random(f"{SEED}/{request.number}")
        if chance.random() < 0.25:
            reply = chance.choice(FAULTS)
        elif request.turn < 2:
            reply = use("bash", command=f"setsid sleep {self.nap} & date >notes.txt; sleep 0.05; ls /data")
        else:
            reply = Reply(knows(request))
        self.calls.append((key_sent(request), f"Q{asked(request)}", reply))
        self.whole[asked(request), request.turn] += reply.status == 200 and not reply.fault
        return reply

    def calls_of(self, run):
        return [(case, reply) for key, case, reply in self.calls if key == run]


class Books:
    """Holds the store to the provider's books after each run."""

    def __init__(self, project, provider):
        self.project, self.provider, self.store = project, provider, store_of(project)
        self.results, self.cases, self.ledgers, self.totals = {}, set(), set(), Counter()

    def check(self, run):
        calls = self.provider.calls_of(run)
        assert not self.cases & {case for case, _ in calls}, "a finished trial was bought again"
        before, self.results = self.results, finished(self.project)
        assert before.items() <= self.results.items(), "a finished trial was lost or changed"
        self.cases = {self.store.result(key).labels["case"] for key in self.results}
        unsaved = {case for case, reply in calls if "FINAL" in reply.text} - self.cases
        assert len(unsaved) <= CONCURRENCY, "more answers were lost than can be in flight"
        self.totals.update(calls=len(calls), last_replies_cut_off=len(unsaved))
        self._check_spend([reply for _, reply in calls])

    def _check_spend(self, replies):
        new = set(self.store.ledgers.glob("*.jsonl")) - self.ledgers
        self.ledgers |= new
        if not replies:
            return
        (path,) = new
        spend = Ledger(path, 0).spend()
        lines = [json.loads(line) for line in path.read_text().splitlines() if line]
        entered = sum("trial" in line for line in lines)
        settled = sum(bool(line.get("final") and line["usd"]) for line in lines)
        billed = [reply for reply in replies if reply.status == 200]
        assert len(replies) <= entered <= len(replies) + CONCURRENCY
        assert settled <= sum(not reply.fault for reply in billed)
        assert settled + spend.unsettled_calls >= len(billed), "a billed call is not in the ledger"
        assert spend.usd >= settled * CALL_USD - 1e-9
        self.totals.update(unsettled=spend.unsettled_calls)


@pytest.fixture
def temporary(project):
    with tempfile.TemporaryDirectory() as folder:
        project.environment["TMPDIR"] = folder
        yield Path(folder)


def strays(project, provider):
    processes = psutil.process_iter(["cmdline", "cwd"])
    return alive(
        each
        for each in processes
        if provider.nap in " ".join(each.info["cmdline"] or ())
        or Path(each.info["cwd"] or "/").is_relative_to(project.folder)
    )


@pytest.mark.slow
@pytest.mark.parametrize("kills", [3, 50])
def test_kills_lose_no_trial_hide_no_spend_and_leave_nothing_behind(project, server, temporary, kills):
    needs.program("bwrap")
    numbers = range(1, 6 * kills + 4)
    write_questions(project.folder / "gold/main/questions.yml", [question(n) for n in numbers])
    write_release(project.folder / "v2", **{f"s{n}": 10 * n for n in numbers})
    provider = server.script = FailingProvider()
    books, chance, start_up = Books(project, provider), random.Random(SEED), 0

    for kill in range(kills):
        run, seen, began = f"key-of-run-{kill}", len(server.requests), time.monotonic()
        process = project.start("leadline", *RUN, ANTHROPIC_API_KEY=run)
        if kill % 10 == 9:
            time.sleep(chance.uniform(0.3, 1) * start_up)
        else:
            server.wait_for(seen + 1, 300)
            start_up = time.monotonic() - began
            server.wait_for(seen + chance.randint(4, 18), 300)
            time.sleep(chance.uniform(0, 0.08))
        process.kill()
        _, errors = process.communicate(timeout=120)
        assert process.returncode == -9, errors
        books.totals.update(kills_in_mid_work=any(books.store.root.glob("work/*")) and kill % 10 != 9)
        books.check(run)

    assert books.totals["kills_in_mid_work"] >= 0.8 * kills and books.totals["unsettled"]
    books.totals.update(finished_under_fire=len(books.results))
    project.leadline(*RUN, ANTHROPIC_API_KEY="key-of-the-last-run")
    books.check("key-of-the-last-run")
    books.totals.update(bought_again=provider.whole.total() - 3 * len(numbers))
    assert books.totals["bought_again"] <= min(kills * CONCURRENCY, books.totals["unsettled"])
    answers = {books.store.result(key).outcome.answer for key in books.results}
    assert answers == {f"FINAL ANSWER: {10 * n}" for n in numbers}
    wait_until(lambda: not strays(project, provider), "no process is left", 30)
    left = [*books.store.root.glob("work/*"), *project.folder.rglob("*.part"), *project.folder.rglob(".ll-*")]
    assert not [*left, *temporary.iterdir()]
    print(dict(books.totals))
