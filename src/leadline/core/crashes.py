"""Which crashes are the agent's own. Those are wrong answers, or failing the hard cases would pay."""

import re
import traceback

from leadline.core.errors import AgentCrashed

CRASHED = "The agent crashed: "
"""Starts the reason of a trial that ended so. It is `finished`, and has no answer."""
COMMAND_EXIT = re.compile(r".+? ended with status (\d+): ")
NOT_ITS_OWN = (75, 126, 127, 129, 130, 137, 141, 143)
"""Exit statuses: try again later, no program to run, and the signals HUP, INT, KILL, PIPE and TERM."""
MISSING_LIBRARY = re.compile(r"ModuleNotFoundError|ImportError|there is no package called|Cannot find module")
SLIPS = (
    *(ArithmeticError, AssertionError, AttributeError, LookupError, NameError),
    *(RecursionError, StopIteration, TypeError, ValueError),
)
"""Mistakes in code. Other exceptions may come from a provider, the network or the machine."""


def is_own_exit(reason: str) -> bool:
    """Whether the reason for a command's error shows a crash of its own."""
    ended = COMMAND_EXIT.match(reason)
    return bool(ended and int(ended[1]) not in NOT_ITS_OWN and not MISSING_LIBRARY.search(reason))


class NoText(AgentCrashed):
    """A function or a class gave something else than text for its answer."""


def is_own_exception(crash: BaseException) -> bool:
    """Whether it is a mistake in the code of the user's function or class, and not in Leadline's."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(crash.__traceback__))
    is_ours = [module.startswith("leadline.") for module in modules]
    # Leadline's frames come first. One after the user's is a call back into it, such as a tool's.
    theirs = is_ours[is_ours.index(False) :] if False in is_ours else []
    return isinstance(crash, SLIPS) and bool(theirs) and not any(theirs)
