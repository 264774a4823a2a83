"""Leadline: did this data release, skill version or model make the agent better?

These names are the Python API. Each loads on first use, so that the command starts quickly.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING

from leadline.aliases import AliasFinder

sys.meta_path.insert(0, AliasFinder())

if TYPE_CHECKING:
    from leadline.api import compare_runs, compare_tables, load_results
    from leadline.core.agents import Agent
    from leadline.core.cases import Input
    from leadline.core.errors import InputError
    from leadline.core.results import Result, Score
    from leadline.core.running.workspace import Workspace

__all__ = [
    "Agent",
    "Input",
    "InputError",
    "Result",
    "Score",
    "Workspace",
    "compare_runs",
    "compare_tables",
    "load_results",
]
_CORE_MODULES = {
    "Agent": "agents",
    "Input": "cases",
    "InputError": "errors",
    "Result": "results",
    "Score": "results",
    "Workspace": "running.workspace",
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'leadline' has no attribute '{name}'")
    module = f"core.{_CORE_MODULES[name]}" if name in _CORE_MODULES else "api"
    return getattr(import_module(f"leadline.{module}"), name)
