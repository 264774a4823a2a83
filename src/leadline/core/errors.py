"""Every way in which work stops short, named by whose fault it is."""

import re
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

Model = TypeVar("Model", bound=BaseModel)

_ABOUT_THE_VALUE = frozenset(
    {"int_parsing", "float_parsing", "bool_parsing", "finite_number", "literal_error"}
)


class LeadlineError(Exception):
    """A failure that the user sees as a plain message, without a traceback."""


class InputError(LeadlineError):
    """The user's input is wrong. The message names the place, the cause and the cure."""

    @classmethod
    def listing(cls, heading: str, problems: Iterable[str]) -> "InputError":
        return cls("\n  ".join([f"{heading}:", *problems]))

    @classmethod
    def first_of(cls, heading: str, problems: list[str], most: int = 20) -> "InputError":
        """As `listing`, but a long list is cut short."""
        more = [f"and {len(problems) - most} more"] if len(problems) > most else []
        return cls.listing(heading, problems[:most] + more)

    @classmethod
    def invalid(cls, where: object, error: ValidationError) -> "InputError":
        return cls.listing(f"{where} is not valid", validation_problems(error))


class Impossible(InputError):
    """This agent and condition cannot exist together in this study. A sweep skips the cell."""


class LimitReached(Exception):
    """The agent used up its own time, turns or money. The trial is scored as it stands."""


class TrialError(Exception):
    """A trial failed through no fault of the agent. It is not scored, and the next run tries again."""


class AgentCrashed(TrialError):
    """The user's own function, command or service broke down. A study that tests for that may score it."""


class RunStopped(TrialError):
    """No other trial could do better, so the whole run stops: a refused key, an unknown model, Ctrl-C."""


class BudgetSpent(TrialError):
    """The run's `max_usd` is used up. Trials that cost nothing go on."""


class StartAfresh(TrialError):
    """An attempt cannot go on from its stored replies, so it starts again without them."""


def validated(model: type[Model], values: object, where: object) -> Model:
    """The values as a model, or an `InputError` that lists what is wrong with them."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise InputError.invalid(where, error) from None


@contextmanager
def user_code(name: str) -> Iterator[None]:
    """Turn a crash in the user's own code into an `InputError` with its file and line."""
    try:
        yield
    except LeadlineError:
        raise
    except Exception as fault:
        frames = traceback.extract_tb(fault.__traceback__)
        own = [each for each in frames if not {"leadline", "lib"} & set(Path(each.filename).parts)]
        place = f" at {own[-1].filename}, line {own[-1].lineno}" if own else ""
        cause = "; ".join(validation_problems(fault)) if isinstance(fault, ValidationError) else fault
        raise InputError(f"{name} failed{place}. {type(fault).__name__}: {cause}") from fault


def validation_problems(error: ValidationError) -> list[str]:
    problems = []
    for detail in error.errors():
        place = ".".join(map(str, detail["loc"]))
        cause = "unknown key" if detail["type"] == "extra_forbidden" else detail["msg"]
        cause = cause.removeprefix("Value error, ")
        if detail["type"] == "model_type":
            cause = "Input should be a mapping of keys to values"
        if detail["input"] is None and detail["type"].endswith("_type"):
            cause += " (found no value)"
        elif detail["type"] == "string_type" and isinstance(detail["input"], int | float):
            cause += f" (read as {detail['input']}). Put it in quotes"
        elif detail["type"] in _ABOUT_THE_VALUE:
            cause += f" (found {str(detail['input'])[:40]!r})"
        problems.append(f"{place}: {cause}" if place else cause)
    return problems


# A crash of the agent's own is a wrong answer, or failing the hard cases would pay.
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
