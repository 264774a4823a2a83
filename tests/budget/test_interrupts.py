import os
import signal
import threading
from collections import Counter

import pytest

import leadline
from leadline.core.conditions import Condition
from leadline.core.execution import Command
from leadline.core.running.budget import lifetime_spend
from leadline.core.storage.project import Project
from leadline.sandbox import open_sandbox
from tests.support.scripted import Reply, http_error, use
from tests.support.small_study import asked, knows

IN_BACKGROUND = ("sh", "-c", 'trap "" INT; exec leadline "$@"', "sh")
RUN = ("run", "model=sonnet-5-5", "condition=release", "tracking=off", "max_usd=1000")


def unsettled(lab):
    return lifetime_spend(Project.find(lab.folder).store.ledgers).unsettled_calls


@pytest.mark.slow
def test_ctrl_c_keeps_every_reply_in_flight_even_if_sigint_was_ignored(lab, server):
    def script(request):
        go_on.wait(300)
        return use("no_such_tool") if asked(request) % 2 and not request.turn else knows(request)

    lab.ask(70)
    go_on, server.script = threading.Event(), script
    process = lab.shell.start(*IN_BACKGROUND, *RUN, "concurrency=64")
    server.wait_for(64)
    process.send_signal(signal.SIGINT)
    assert any("Waiting for 64 model calls" in line for line in process.stderr)
    go_on.set()
    process.communicate(timeout=120)
    assert (process.returncode, len(server.requests), unsettled(lab)) == (130, 64, 0)
    assert lab.run("concurrency=64", max_usd=1000).ok
    assert set(Counter((asked(each), each.turn) for each in server.requests).values()) == {1}


def test_a_second_ctrl_c_waits_for_nothing(lab, server, monkeypatch):
    def interrupt(*_):
        os.kill(os.getpid(), signal.SIGINT)

    lab.ask(1)
    server.script = lambda request: interrupt() or Reply(fault="silence")
    monkeypatch.setattr("leadline.core.running.runner.note_awaited", interrupt)
    with pytest.raises(KeyboardInterrupt):
        lab.run()
    assert unsettled(lab) == 1


def test_a_refusal_that_stops_the_run_keeps_the_other_replies(lab, server, monkeypatch):
    def script(request):
        server.wait_for(2)
        return http_error(401) if request.number else stopping.wait(60) and knows(request)

    lab.ask(2)
    stopping, server.script = threading.Event(), script
    release = threading.Timer(0.5, stopping.set)
    monkeypatch.setattr("leadline.core.running.runner.note_awaited", lambda count: release.start())
    with pytest.raises(leadline.InputError, match="The run stopped"):
        lab.run()
    assert sorted(leadline.load_results(project=lab.folder)["status"]) == ["error", "finished"]


def test_a_sandboxed_command_can_be_interrupted_though_leadline_ignores_sigint(tmp_path):
    command = Command(["sh", "-c", "kill -INT $$; echo deaf"])
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        done = open_sandbox("none", tmp_path).run(command, tmp_path, Condition(), 60, threading.Event())
    finally:
        signal.signal(signal.SIGINT, before)
    assert (done.exit_code, done.stdout) == (130, "")
