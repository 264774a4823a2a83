import re
import signal
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from leadline.core.errors import InputError
from leadline.tracking.mlflow.location import free_port
from tests.support import needs

LEADLINE = [sys.executable, "-m", "leadline"]
QUIET_BROWSER = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


def test_a_port_in_use_is_refused():
    with socket.create_server(("127.0.0.1", 0)) as other, pytest.raises(InputError, match="--port"):
        free_port(other.getsockname()[1])


@pytest.mark.slow
def test_the_links_open_on_results_and_ctrl_c_ends_the_server(tmp_path):
    project = tmp_path / "project"
    subprocess.run([*LEADLINE, "init", project], check=True)
    empty = subprocess.run([*LEADLINE, "ui", "--port=0"], cwd=project, capture_output=True, text=True)
    assert (empty.returncode, "Start with `leadline run`" in empty.stderr) == (1, True)
    sweep = ["-m", "study=climate", "model=oracle", "condition=release", "release=v1,v2", "repeats=1"]
    subprocess.run([*LEADLINE, "run", *sweep, "tracking=off"], cwd=project, check=True)

    with subprocess.Popen(
        [*LEADLINE, "ui", "--port=0"], cwd=project, stdout=subprocess.PIPE, text=True
    ) as ui:
        try:
            assert ui.stdout.readline() == "climate\n"
            table, traces, chart = (ui.stdout.readline().split()[1] for _ in range(3))
            outbound = look_at(table, traces, chart, tmp_path)
        finally:
            ui.send_signal(signal.SIGINT)
    assert (ui.returncode, outbound) == (0, [])
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", urlsplit(table).port))


def look_at(table, traces, chart, folder):
    """Wait for results on each page, and return the requests that were meant for anywhere else."""
    outbound = []

    def refuse(route):
        outbound.append(route.request.url)
        route.abort()

    with needs.module("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=needs.program("chromium"), args=QUIET_BROWSER)
        page = browser.new_page(viewport={"width": 1500, "height": 850})
        page.set_default_timeout(120_000)
        page.route(lambda url: urlsplit(url).netloc != urlsplit(table).netloc, refuse)
        page.goto(table)
        for text in ("v1 oracle release", "v2 oracle release", "cost_usd", "accuracy"):
            page.get_by_text(text, exact=True).first.wait_for()
        page.screenshot(path=folder / "table.png")
        page.goto(traces)
        page.get_by_text("of 48 traces").wait_for()
        page.get_by_text(re.compile("^correct: ")).first.wait_for()
        page.screenshot(path=folder / "traces.png")
        page.goto(chart)
        page.reload()
        page.get_by_text("1 = v1, 2 = v2").wait_for()
        page.locator(".scatterlayer .js-line").first.wait_for()
        page.goto(table)
        page.reload()
        page.get_by_text("v1 oracle release", exact=True).wait_for()
        runs = page.locator("a[href*='/runs/']").filter(has_text="oracle release")
        first, second = (runs.nth(place).get_attribute("href").rpartition("/")[2] for place in (0, 1))
        experiment = chart.partition("/runs?")[0]
        page.goto(f"{experiment}/evaluation-runs?selectedRunUuid={second}&compareToRunUuid={first}")
        page.get_by_text("24 of 24").wait_for()  # Unpaired, the traces would fill 48 rows.
        assert page.locator("[role=row]", has_text="U3 r1").get_by_text(re.compile("^tr-")).count() == 2
    return outbound
