import gc
import os
import re
import sys

import pytest
from hypothesis import settings

from tests.support import speed
from tests.support.closed_port import CLOSED

gc.disable()  # Until the tests are collected.
speed.remember_compositions()
speed.parse_each_config_once()
speed.skip_waiting_for_the_disk()
speed.load_certificates_once()

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# Test modules import MLflow as they are collected, before any fixture can set this.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

MODEL_VARIABLE = re.compile(r"ANTHROPIC|OPENAI|CLAUDE|CODEX|^LEADLINE_|^MLFLOW_|^DVC_|API_KEY|AUTH_TOKEN")
# A client that a test forgot to aim fails at once.
NOWHERE = f"http://{CLOSED}"
DUMMY_KEY = "dummy-key-for-tests"


def pytest_sessionstart(session):
    if not hasattr(session.config, "workerinput"):
        speed.compile_source()


def pytest_collection_finish():
    speed.keep_each_release_once()
    speed.draw_each_figure_once()
    speed.start_repositories_once()
    speed.collect_garbage_seldom()


@pytest.fixture(scope="session", autouse=True)
def clean_environment(tmp_path_factory):
    """No test, and no process that one starts, sees this machine's model settings or home folder."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if MODEL_VARIABLE.search(name) or name.startswith("XDG_"):
                patch.delenv(name)
        for name, value in {
            "HOME": str(home),
            "ANTHROPIC_API_KEY": DUMMY_KEY,
            "ANTHROPIC_BASE_URL": NOWHERE,
            "OPENAI_API_KEY": DUMMY_KEY,
            "OPENAI_BASE_URL": NOWHERE,
            "NO_PROXY": "127.0.0.1,localhost",
            "no_proxy": "127.0.0.1,localhost",
            "DVC_NO_ANALYTICS": "1",
            "DVC_SITE_CACHE_DIR": str(home / "dvc"),
            "MLFLOW_DISABLE_TELEMETRY": "true",
            "MLFLOW_MODEL_CATALOG_URI": "",
            "GIT_AUTHOR_NAME": "Test",
            "GIT_AUTHOR_EMAIL": "test@example.org",
            "GIT_COMMITTER_NAME": "Test",
            "GIT_COMMITTER_EMAIL": "test@example.org",
        }.items():
            patch.setenv(name, value)
        yield


@pytest.fixture(autouse=True)
def keep_test_modules():
    """Leadline drops a package from `sys.modules` once code that a key shares with it is edited."""
    modules = {name: module for name, module in sys.modules.copy().items() if name.startswith("tests")}
    yield
    sys.modules.update(modules)
