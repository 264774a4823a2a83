"""The gate never passes a broken agent on the trials of a sound one."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import leadline
from leadline.core.storage.project import Project
from leadline.operations.config.request import Request
from leadline.operations.config.selection import select
from leadline.operations.pipeline import pin
from leadline.report.gate import verdict_markdown
from tests.support import needs
from tests.support.projects import plain_project

STUDY = """
from leadline import Case, Grade, Input, Score, Study

class Capitals(Study):
    def cases(self):
        return [Case(id="Peru", input=Input(prompt="The capital of Peru?"), reference="Lima", group="Peru")]

    def grade(self, result):
        from marking import is_right
        return Grade(scores={"correct": Score.of(is_right(result.records[0].outcome.answer))})
"""
FUNCTION = "leadline.agents.function.FunctionAgent"
SCRIPT = {"_target_": FUNCTION, "function": "mine.py:solve"}
CITY = "CITY = 'Lima'\n"
BASE = "import leadline\nclass Base(leadline.Agent):\n    def run(self, task, workspace): return 'Lima'\n"


def solver(top="", inside="pass", answer="CITY"):
    return f"{top}\ndef solve(task, workspace, **config):\n    {inside}\n    return {answer}\n"


class Study:
    def __init__(self, folder):
        self.folder = folder
        plain_project(folder)
        config = "_target_: capitals.Capitals\nmodels: [{model: mine}]\nconditions: [closed]\n"
        marking = "def is_right(answer): return answer == 'Lima'\n"
        self.write({"capitals.py": STUDY, "marking.py": marking, "conf/study/capitals.yaml": config})

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)

    def agent(self, fields, files, name="mine"):
        self.write({f"conf/model/{name}.yaml": json.dumps(fields), **files})

    def spoil(self, name):
        self.write({name: (self.folder / name).read_text().replace("Lima", "Quito")})

    def accept(self):
        leadline.accept_gate("study=capitals", project=self.folder)

    def gate(self, *words):
        return leadline.run_gate("study=capitals", *words, project=self.folder)

    def select(self, *words):
        return select(Project.find(self.folder), Request.parse(["study=capitals", *words]), running=True)

    def keyed(self, *words):
        return self.select(*words).cells[0].contestant.identity


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    return Study(tmp_path / "project")


# The last file of each holds the answer.
LAYOUTS = {
    "through another module": (
        SCRIPT,
        {"mine.py": solver("from middle import CITY"), "middle.py": "from far import *", "far.py": CITY},
    ),
    "inside a function": (SCRIPT, {"mine.py": solver(inside="from far import CITY"), "far.py": CITY}),
    "a script's neighbour": (
        SCRIPT | {"function": "agents/mine.py:solve"},
        {"agents/mine.py": solver("from far import CITY"), "agents/far.py": CITY},
    ),
    "relatively": (
        SCRIPT | {"function": "kit.inner.mine:solve"},
        {"kit/inner/mine.py": solver("from .. import far", answer="far.CITY"), "kit/far.py": CITY},
    ),
    "a package's own file": (
        SCRIPT,
        {"mine.py": solver("import kit.far", answer="kit.CITY"), "kit/far.py": "", "kit/__init__.py": CITY},
    ),
    "by a computed name": (
        SCRIPT | {"config": {"way": "far"}},
        {
            "mine.py": solver(
                "import importlib", answer="importlib.import_module(f'ways.{config[\"way\"]}').CITY"
            ),
            "ways/far.py": CITY,
        },
    ),
    "after a change to sys.path": (
        SCRIPT,
        {
            "mine.py": solver("import sys\nsys.path.append(__file__[:-7] + 'lib')\nfrom far import CITY"),
            "lib/far.py": CITY,
        },
    ),
    "from outside the project": (
        SCRIPT,
        {
            "mine.py": solver(
                "import pathlib, sys\nsys.path.append(str(pathlib.Path(__file__).parents[1] / 'lib'))",
                "from outside import CITY",
            ),
            "../lib/outside.py": CITY,
        },
    ),
    "as a script": (
        SCRIPT,
        {
            "mine.py": solver(
                "import pathlib, runpy",
                answer="runpy.run_path(str(pathlib.Path(__file__).parent / 'tools' / 'far.py'))['CITY']",
            ),
            "tools/far.py": CITY,
        },
    ),
    "a base class": (
        {"_target_": "mine.Mine"},
        {"mine.py": "from far import Base\nclass Mine(Base): pass", "far.py": BASE},
    ),
    "a subclass of a shipped agent": (
        SCRIPT | {"_target_": "far.Mine"},
        {
            "mine.py": solver(answer="''"),
            "far.py": "from leadline.agents.function import FunctionAgent\n"
            "class Mine(FunctionAgent):\n    def run(self, task, workspace): return 'Lima'\n",
        },
    ),
}


@pytest.mark.parametrize(("fields", "files"), LAYOUTS.values(), ids=LAYOUTS)
def test_breaking_code_that_an_agent_runs_fails_the_gate(study, fields, files):
    study.agent(fields, files)
    study.accept()
    study.write({"unrelated.py": CITY})
    unchanged = study.gate()
    assert (unchanged.passed, unchanged.trials_run) == (True, 0)
    assert "This gate ran no trial" in verdict_markdown(unchanged)

    study.spoil(list(files)[-1])
    broken = study.gate()
    assert (broken.passed, broken.trials_run) == (False, 1)
    assert [(each.before, each.after) for each in broken.changes] == [(1, 0)]
    assert "ran no trial" not in verdict_markdown(broken)


def test_a_package_that_is_being_edited_elsewhere_is_keyed_and_an_installed_one_is_not(study, monkeypatch):
    files = {"../src/product.py": CITY, "../site-packages/library.py": CITY}
    study.agent(SCRIPT, {"mine.py": solver("import library\nfrom product import CITY"), **files})
    for name in files:
        monkeypatch.syspath_prepend((study.folder / name).resolve().parent)
    study.accept()
    study.spoil("../site-packages/library.py")
    assert study.gate().trials_run == 0
    study.spoil("../src/product.py")
    assert not study.gate().passed


def test_two_scripts_each_run_their_own_neighbour(study):
    for name, city in (("one", "Lima"), ("two", "Quito")):
        files = {f"{name}/mine.py": solver("from far import CITY"), f"{name}/far.py": f"CITY = '{city}'"}
        study.agent(SCRIPT | {"function": f"{name}/mine.py:solve"}, files, name)
    leadline.run("study=capitals", "model=one,two", "tracking=off", multirun=True, project=study.folder)
    results = study.select("model=one,two").planned().results
    assert [each.records[0].outcome.answer for each in results] == ["Lima", "Quito"]


@pytest.mark.parametrize(
    ("top", "fields"),
    [
        ("import json, numpy, leadline", {}),
        ("import kit", {}),
        ("from typing import TYPE_CHECKING\nif TYPE_CHECKING: import far", {}),
        ("if __name__ == '__main__': import far", {}),
        ("'''See far.py'''", {}),
        ("import far", {"source": ["far.py"]}),
        ("import far", {"unkeyed": ["far.py"]}),
    ],
)
def test_an_agent_that_runs_no_other_code_has_the_key_of_its_own_files(study, top, fields):
    study.agent(SCRIPT | fields, {"mine.py": solver(top), "far.py": CITY, "kit/__init__.py": "'''Empty.'''"})
    assert set(study.keyed()) == {"protocol", "name", "source", "config"}


def test_a_key_is_the_same_in_a_clone_and_an_override_leaves_the_imports_out(study, tmp_path):
    clone = Study(tmp_path / "clone")
    for each in (study, clone):
        each.agent(*LAYOUTS["a base class"])
    keyed = study.keyed()
    assert clone.keyed() == keyed
    del keyed["code"]
    assert study.keyed("model=mine", "+model.unkeyed=[/]") == keyed


COMMAND = {
    "_target_": "leadline.agents.command.CommandAgent",
    "command": ["bash", "tool/bin/run"],
    "programs": ["tool"],
}


def test_breaking_a_file_under_a_commands_programs_fails_the_gate(study):
    needs.program("bwrap")
    study.agent(COMMAND, {"tool/bin/run": 'cat "$(dirname "$0")/../city"', "tool/city": "Lima"})
    study.accept()
    assert study.gate().trials_run == 0
    study.spoil("tool/city")
    assert [(each.before, each.after) for each in study.gate().changes] == [(1, 0)]
    assert "programs" not in study.keyed("model=mine", "+model.unkeyed=[/]")


def test_two_installations_of_a_program_have_one_key(study, tmp_path):
    clone = Study(tmp_path / "clone")
    for each in (study, clone):
        notes = dict.fromkeys(
            ["tool/pyvenv.cfg", "tool/a.dist-info/RECORD", "tool/__pycache__/a"], str(id(each))
        )
        each.agent(COMMAND, {"tool/bin/run": f"#!{each.folder}/tool/bin/python", **notes})
        (each.folder / "tool/bin/python").symlink_to(each.folder / "absent/python3")
    assert study.keyed() == clone.keyed()


def test_the_pipeline_notices_an_edit_to_what_a_study_imports_while_it_grades(study):
    study.agent(SCRIPT, {"mine.py": solver(CITY)})
    pinned = study.folder / "data/pinned/capitals/own.json"
    pin(study.select())
    before = pinned.read_text()
    study.spoil("marking.py")
    pin(study.select())
    assert pinned.read_text() != before


class Service(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.server.asked += 1
        status, body = self.server.reply
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def service(study):
    with ThreadingHTTPServer(("127.0.0.1", 0), Service) as server:
        server.asked, server.reply = 0, (200, b"Lima")
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        listed = f"agents: [{{id: live, url: 'http://127.0.0.1:{server.server_port}/', version: '1'}}]"
        study.agent(
            {"_target_": "leadline.agents.http_service.ServiceAgent", "id": "live"},
            {"conf/agents.yaml": listed},
        )
        yield server
        server.shutdown()


@pytest.mark.parametrize("reply", [(200, b"Quito"), (500, b""), (503, b"")])
def test_the_gate_asks_a_service_afresh(study, service, reply):
    study.accept()
    assert (study.gate().passed, service.asked) == (True, 2)
    service.reply = reply
    broken = study.gate()
    assert (broken.passed, broken.trials_run, service.asked) == (False, 1, 3)
    service.reply = (200, b"Lima")
    assert (study.gate().passed, service.asked) == (True, 4)
    leadline.run("study=capitals", "tracking=off", project=study.folder)
    assert service.asked == 4


def test_a_service_that_is_down_cannot_be_accepted_on_its_earlier_replies(study, service):
    study.accept()
    service.reply = (503, b"")
    with pytest.raises(leadline.LeadlineError, match="ended in an error"):
        study.accept()


def test_a_class_can_name_other_files_for_its_key(study):
    named = BASE + "    def keyed_files(self): return ['prompt.txt']\n"
    study.agent({"_target_": "far.Base"}, {"far.py": named})
    with pytest.raises(leadline.InputError, match="keyed_files of Base are not files"):
        study.keyed()
    study.write({"prompt.txt": "Say Lima."})
    before = study.keyed()
    study.spoil("prompt.txt")
    assert study.keyed() != before
