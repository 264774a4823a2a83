import pytest

import leadline
from tests.support import needs
from tests.support.scripted import ScriptedServer
from tests.support.small_study import question, small_project, write_questions, write_release


@pytest.fixture
def server(monkeypatch):
    with ScriptedServer() as running:
        for name, value in running.environment.items():
            monkeypatch.setenv(name, value)
        yield running


class Lab:
    def __init__(self, folder):
        self.shell, self.folder = small_project(folder), folder

    def ask(self, count, **on_v1):
        stations = {f"s{n}": 10 * n for n in range(1, count + 1)}
        write_questions(self.folder / "gold/main/questions.yml", [question(n) for n in range(1, count + 1)])
        write_release(self.folder / "v1", **stations | on_v1)
        write_release(self.folder / "v2", **stations)

    def run(self, *words, max_usd=100):
        usual = ("model=sonnet-5-5", "condition=release", "tracking=off")
        words = [
            word for word in usual if not any(each.startswith(word.split("=")[0] + "=") for each in words)
        ] + [*words]
        return leadline.run(*words, project=self.folder, max_usd=max_usd, multirun=True)

    def plan(self, *words):
        usual = [] if any(word.startswith("condition=") for word in words) else ["condition=release"]
        return leadline.plan("model=sonnet-5-5", *usual, *words, project=self.folder)


@pytest.fixture
def lab(tmp_path, server):
    needs.program("bwrap")
    return Lab(tmp_path / "lab")
