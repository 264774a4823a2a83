"""Leadline: did this data release, skill version or model make the agent better?

These names are the Python API: a function for each command, and what your own agent, scorer or study needs.
Each loads on first use, so that the command starts quickly.

A function takes its command's overrides, as in `run("study=main", "model=oracle")`, and `project=`: any
folder in the project, by default the working folder. It prints nothing, and logs its notes as `leadline`.
Bad input raises `InputError`. A bad result, such as a failed gate, is returned.
"""

# ruff: noqa: F401
# mypy: implicit-reexport

import sys
from importlib import import_module
from typing import TYPE_CHECKING

from leadline.aliases import AliasFinder

sys.meta_path.insert(0, AliasFinder())

if TYPE_CHECKING:
    from leadline.core.agents import Agent
    from leadline.core.cases import Case, Input
    from leadline.core.errors import InputError, LeadlineError, TrialError
    from leadline.core.execution import Command
    from leadline.core.records import Usage
    from leadline.core.results import Grade, Result, Score
    from leadline.core.running.workspace import Workspace
    from leadline.core.trials import Trial
    from leadline.operations.blind import seal_outputs, write_packet
    from leadline.operations.compare import compare, compare_runs
    from leadline.operations.diff import compare_mappings, compare_tables
    from leadline.operations.doctor import doctor
    from leadline.operations.explain import explain
    from leadline.operations.export import export_archive, export_inspect, update_mlflow
    from leadline.operations.fetch import fetch
    from leadline.operations.gate import accept_gate, run_gate
    from leadline.operations.history import history, write_history
    from leadline.operations.import_trials import import_runs
    from leadline.operations.init import init
    from leadline.operations.new import new_study
    from leadline.operations.plan import plan
    from leadline.operations.prepare import prepare
    from leadline.operations.references import decide_references, list_references
    from leadline.operations.release import add_release
    from leadline.operations.report import write_report
    from leadline.operations.results import load_results
    from leadline.operations.review import review, rule, suggest_rulings
    from leadline.operations.run import run
    from leadline.operations.show import show
    from leadline.operations.tables import declare_readings, read_tables
    from leadline.studies.custom.study import Study

_NAMES = {
    "core.agents": "Agent",
    "core.cases": "Case Input",
    "core.errors": "InputError LeadlineError TrialError",
    "core.execution": "Command",
    "core.records": "Usage",
    "core.results": "Grade Result Score",
    "core.running.workspace": "Workspace",
    "core.trials": "Trial",
    "operations.blind": "seal_outputs write_packet",
    "operations.compare": "compare compare_runs",
    "operations.diff": "compare_mappings compare_tables",
    "operations.doctor": "doctor",
    "operations.export": "export_archive export_inspect update_mlflow",
    "operations.fetch": "fetch",
    "operations.gate": "accept_gate run_gate",
    "operations.import_trials": "import_runs",
    "operations.init": "init",
    "operations.new": "new_study",
    "operations.plan": "plan",
    "operations.prepare": "prepare",
    "operations.explain": "explain",
    "operations.history": "history write_history",
    "operations.references": "decide_references list_references",
    "operations.release": "add_release",
    "operations.report": "write_report",
    "operations.results": "load_results",
    "operations.review": "review rule suggest_rulings",
    "operations.tables": "declare_readings read_tables",
    "operations.run": "run",
    "operations.show": "show",
    "studies.custom.study": "Study",
}
_MODULES = {name: f"leadline.{module}" for module, names in _NAMES.items() for name in names.split()}

if not TYPE_CHECKING:  # So that a type checker sees the imports above, and knows a mistyped name for one.
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'leadline' has no attribute '{name}'")
        return getattr(import_module(_MODULES[name]), name)

    def __dir__() -> list[str]:
        return __all__
