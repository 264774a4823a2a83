"""Writes `project/` and `pinned.json`: paid trials of every kind and condition, for later versions to open.

    python -m tests.released.make_project FOLDER

Release 2768e47 wrote this folder's, and each later release those in the folder of its name. It needs
bubblewrap. A project stands for trials that users have paid for, so never remake or edit one. The model's
replies are scripted. Commit it with `git add --force`, as its own `.gitignore` files hide the store, the
packs and the private sets.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import yaml

from tests.fixtures.make_project import PORT, FixedServer
from tests.released.observing import PAID, STUDIES, first_keys, paid_metrics, paid_plan, paid_results
from tests.released.scripts import script
from tests.support.projects import Shell
from tests.support.scripted import KEY

URL = f"http://127.0.0.1:{PORT}"
SERVED = {"id": "scripted", "price": {"input": 2, "output": 10}, "retries": 0}
MODELS = {
    "scripted": {"_target_": "leadline.agents.anthropic_loop.AnthropicAgent", "base_url": URL, **SERVED},
    "scripted-openai": {
        "_target_": "leadline.agents.openai_loop.OpenAIAgent",
        "base_url": f"{URL}/v1",
        **SERVED,
    },
    "own-class": {"_target_": "mine.Asker", "year": 1990},
    "own-function": {
        "_target_": "leadline.agents.function.FunctionAgent",
        "function": "agents/asking.py:ask",
        "config": {"year": 1990},
        "paid": True,
    },
    "own-command": {
        "_target_": "leadline.agents.command.CommandAgent",
        "command": ["sh", "agents/guess.sh"],
        "source": ["agents/guess.sh"],
    },
}
MINE = '''\
"""A user's own agent and scorer. Each byte of this file is in paid keys."""

import leadline
from leadline.core.errors import TrialError
from leadline.core.execution import Command
from leadline.core.records import Step, Usage
from leadline.core.results import Result, Score


class Asker(leadline.Agent):
    year: int

    def costs_money(self):
        return True

    def run(self, task, workspace):
        with workspace.model_call() as bill:
            bill.usage, bill.final = Usage(input_tokens=50, output_tokens=5, usd=0.25), True
        if workspace.execute(Command(["ls", "/data"])).exit_code:
            raise TrialError("There is no data.")
        query = f"select avg(co2_ppm) from co2_weekly where year(date) = {self.year}"
        answer = f"FINAL ANSWER: {workspace.call('sql', query=query).output.split()[1]}"
        workspace.record(Step(kind="model", text=answer))
        return answer


def few_calls(result: Result, most: int) -> Score:
    calls = result.records[0].outcome.tool_calls
    return Score.of(calls <= most, f"It made {calls} tool calls.")
'''
ASKING = '''\
"""A user's own function. Each byte of this file is in paid keys."""

from leadline.core.errors import TrialError
from leadline.core.records import Usage


def ask(task, workspace, year):
    with workspace.model_call() as bill:
        bill.usage, bill.final = Usage(input_tokens=30, output_tokens=3, usd=0.125), True
    found = workspace.call("sql", query=f"select avg(co2_ppm) from co2_weekly where year(date) = {year}")
    if found.failed:
        raise TrialError(found.output)
    return f"FINAL ANSWER: {found.output.split()[1]}"
'''
PRIVATE_SPEC = {
    "version": "1",
    "protocol": "generalization",
    "task": {"_target_": "leadline.builtin.beam.task.BeamTask"},
    "budgets": [32, 64, 128, 256],
    "holdout_points": 64,
}
# A few cases of each kind keep the project small, and leave the shipped gold whole.
SAMPLE = {
    "readiness": ["R1"],
    "harmonization": ["d15"],
    "holdout": ["r1"],
    "defects": ["soil-baseline", "ocean-registry-down"],
}
CONDITIONS = {
    "climate": ["closed", "raw", "release", "documented"],
    "soil": ["curator", "harmonizer", "end-to-end", "no-exemplars", "single-call"],
    "beam": ["samples-32", "samples-64", "samples-128", "samples-256"],
    "beam-repeat": ["samples-64"],
    "standards": ["registry"],
}
OTHER_MODELS = {
    "climate": [{"model": name, "conditions": ["release"]} for name in PAID if name != "scripted"],
    "soil": [{"model": "scripted-openai", "conditions": ["single-call"]}],
    "standards": [{"model": "scripted-openai", "effort": "high"}],
}
LEFT_OUT = shutil.ignore_patterns(
    *(".git", "tmp", "cache", "__pycache__", "lock", "steps-*", "work", "public-*", "last-scored"),
    *("baseline.json", "calcofi*", "metrics", "scores", "*.png", "cells.csv", "cases.csv"),
)


def write_sources(project):
    texts = {f"conf/model/{name}.yaml": yaml.safe_dump(fields) for name, fields in MODELS.items()} | {
        "mine.py": MINE,
        "agents/asking.py": ASKING,
        "agents/guess.sh": "echo 'FINAL ANSWER: 354'\n",
        "gold/beam/spec.yaml": yaml.safe_dump(PRIVATE_SPEC),
    }
    for name, text in texts.items():
        (project.folder / name).parent.mkdir(exist_ok=True)
        (project.folder / name).write_text(text, encoding="utf-8")
    by_kind = "cases: ${oc.select:sample.${oc.select:study.kind,none},null}"
    project.edit("conf/config.yaml", "cases: null", by_kind)
    project.edit(
        "conf/study/climate.yaml",
        "models:",
        "scorers: {few_calls: {_target_: mine.few_calls, most: 0}}\nmodels:",
    )
    listed = "agents:\n  scripted: advise\n  scripted-openai: advise\n"
    project.edit("gold/standards/policy.yaml", "agents:\n", listed)


def write_params(project, *, with_shipped_models):
    studies = {}
    for name in STUDIES:
        models = [{"model": "scripted", "conditions": CONDITIONS[name]}, *OTHER_MODELS.get(name, [])]
        if with_shipped_models:
            models += yaml.safe_load((project.folder / f"conf/study/{name}.yaml").read_text())["models"]
        studies[name] = {"repeats": 1, "models": models}
    params = yaml.safe_dump({"studies": studies, "sample": SAMPLE}, sort_keys=False, default_flow_style=None)
    (project.folder / "params.yaml").write_text(params)


class CleanShell(Shell):
    def _options(self, environment):
        return super()._options({}) | {"env": self.environment | environment}


def make(target):
    with tempfile.TemporaryDirectory() as home:
        variables = {"HOME": home, "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}
        variables |= {"ANTHROPIC_API_KEY": KEY, "OPENAI_API_KEY": KEY, "DVC_NO_ANALYTICS": "1"}
        CleanShell(Path(home), variables).leadline("init", "project")
        project = CleanShell(Path(home, "project"), variables)
        write_sources(project)
        # Offline agents hash their own source, so their trials are not worth keeping.
        write_params(project, with_shipped_models=False)
        with FixedServer(script):
            for name in STUDIES:
                project.leadline("stage", "run", name, LEADLINE_MAX_USD="5")
                project.leadline("stage", "score", name)
        write_params(project, with_shipped_models=True)
        shutil.copytree(project.folder, target / "project", ignore=LEFT_OUT)
        for folder in sorted((target / "project").rglob("*/"), reverse=True):
            if not any(folder.iterdir()):
                folder.rmdir()
        pinned = {
            "plan": paid_plan(project),
            "results": paid_results(project),
            "metrics": paid_metrics(project),
            "freeze": json.loads((project.folder / "data/freezes/beam-1.json").read_text()),
            "first_keys": {name: first_keys(project, name) for name in STUDIES},
        }
        (target / "pinned.json").write_text(json.dumps(pinned, indent=1) + "\n")


if __name__ == "__main__":
    make(Path(sys.argv[1]))
