"""Turns a condition's file into what an agent may reach, for every kind of study."""

from collections.abc import Iterable

from leadline.agents.tools import Bash
from leadline.core.cells import Setting
from leadline.core.conditions import Condition, Mount, Network, Tool
from leadline.core.errors import InputError


def make_condition(
    setting: Setting, mounts: Iterable[Mount] = (), tools: Iterable[Tool] = (), network: Network | None = None
) -> Condition:
    """The condition that a setting describes.

    Args:
        mounts: What the study shows under this setting.
        tools: The study's own, which the setting may name beside `bash`.
        network: The hosts, if the setting names none.

    Raises:
        InputError: The setting names a tool that is not on offer.
    """
    offered = {tool.name: tool for tool in (Bash(), *tools)}
    if unknown := [name for name in setting.tools if name not in offered]:
        raise InputError(f"There is no tool named {unknown[0]} here. Choose from {', '.join(offered)}.")
    chosen = tuple(offered[name] for name in setting.tools)
    return Condition(tuple(mounts), chosen, setting.limits, setting.network or network)
