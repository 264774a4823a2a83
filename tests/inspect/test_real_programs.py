import re
import socket
import time
import urllib.request

import pytest

from tests.support import needs
from tests.support.projects import Shell
from tests.support.standards import leadline

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.mark.slow
def test_the_task_runs_with_no_model_and_gives_the_baseline(standards):
    needs.module("inspect_ai")
    Shell(standards.folder).run(
        "inspect", "eval", "leadline/seeded_defects", "--model", "none", "--display", "none"
    )
    assert "140 scores" in leadline("gate", "logs").stdout
    assert len(leadline("results", "--csv").stdout.splitlines()) == 1 + 28


def test_the_task_skips_a_score_that_does_not_apply(standards):
    [log] = needs.module("inspect_ai").eval(
        "leadline/seeded_defects",
        model="none",
        sample_id=["soil-baseline", "soil-emptied"],
        display="none",
        ctl_server=False,
    )
    means = {score.name: score.metrics["mean"].value for score in log.results.scores}
    assert means["expected_recall"] == standards.one().value("expected_recall") > 0.5


def test_the_task_runs_only_the_samples_asked_for_and_reports_an_error(standards):
    inspect_ai = needs.module("inspect_ai")
    standards.add_function("unlucky")
    [log] = inspect_ai.eval(
        "leadline/seeded_defects",
        model="none",
        task_args={"agent": "unlucky"},
        limit=1,
        epochs=2,
        display="none",
        ctl_server=False,
    )
    assert ["provider is down" in sample.error.message for sample in log.samples] == [True, True]
    assert len(list(standards.folder.glob(".leadline/store/trials/*/*"))) == 2


def wait_until_served(url, server):
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        try:
            return urllib.request.urlopen(url).close()
        except OSError:
            time.sleep(0.2)
    pytest.fail("inspect view did not start")


@pytest.mark.slow
def test_inspect_view_shows_an_exported_transcript(standards):
    needs.module("inspect_ai")
    chromium, browsing = needs.program("chromium"), needs.module("playwright.sync_api")
    standards.run()
    leadline("export", "inspect", "--out", "logs/run.eval")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    server = Shell(standards.folder).start("inspect", "view", "--host", "127.0.0.1", "--port", port)
    try:
        wait_until_served(url, server)
        with browsing.sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=chromium, args=QUIET).new_page()
            page.route(re.compile(r"^https?://(?!127\.0\.0\.1)"), lambda route: route.abort())
            page.goto(f"{url}/#/logs/run.eval/samples/sample/soil-baseline/1/transcript")
            for text in ("expected_recall", "terminology_artefact"):
                browsing.expect(page.get_by_text(text).first).to_be_visible(timeout=120_000)
    finally:
        server.terminate()
        server.communicate()
