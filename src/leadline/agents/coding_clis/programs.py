"""Runs an agent that is a whole program, inside the sandbox, with its services outside."""

import dataclasses
import re
from collections.abc import Mapping

from leadline.agents.coding_clis.services import PORT, Route, Services
from leadline.core.clock import awake
from leadline.core.errors import LimitReached, TrialError
from leadline.core.execution import Command, Completed
from leadline.core.running.workspace import Workspace

# A running program's deadline cannot be moved, so the time that a provider wastes is lost to it.
TOLERATED_LOSS = 0.05
BREACH = re.compile(r"\[killed: (.+)\]\s*\Z")


def run_program(command: Command, routes: Mapping[str, Route], workspace: Workspace) -> Completed:
    """Raise whatever a service ran into, or return what the program did."""
    services = Services(routes)
    for tool in workspace.condition.tools:
        tool.prepare(workspace)  # Once the program runs, its deadline cannot be moved.

    def on_line(line: str) -> None:
        if command.on_line:
            command.on_line(line)
        services.check()

    clock_gap = awake() - workspace.seconds
    with services.listening() as socket:
        completed = workspace.execute(dataclasses.replace(command, services={PORT: socket}, on_line=on_line))
    if completed.network:
        workspace.note("The proxy's decisions.", {"network": list(completed.network)})
    allowed = workspace.condition.limits.seconds
    lost = awake() - workspace.seconds - clock_gap
    if completed.timed_out and lost > TOLERATED_LOSS * allowed:
        raise TrialError(f"Time ran out after the provider's faults had taken {lost:.0f} s of {allowed:g} s.")
    services.check()
    return completed


def raise_for_limit(completed: Completed, workspace: Workspace) -> None:
    if completed.timed_out:
        raise LimitReached(f"time limit of {workspace.condition.limits.seconds:g} s")
    if completed.exit_code and (breach := BREACH.search(completed.stderr)):
        raise LimitReached(breach[1])


def describe_exit(completed: Completed) -> str:
    return f"ended with status {completed.exit_code}: {completed.stderr.strip()[-1000:] or 'no message'}"
