"""What is being tested."""

import inspect
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import Field

from leadline.core.cases import Input
from leadline.core.errors import InputError
from leadline.core.hashing import hash_source
from leadline.core.project_code import class_files, hash_code, reached_code, without
from leadline.core.records import Frozen, Json
from leadline.core.user_modules import project_path

Role = Literal["model", "agent", "person", "baseline", "ceiling"]
OFFLINE_ROLES: tuple[Role, ...] = ("baseline", "ceiling")


class Agent(Frozen, ABC):
    """Takes an input and a workspace, and returns its last message. Its fields are its YAML file's keys.

    One instance runs many trials at once, each in its own thread.
    """

    role: ClassVar[Role] = "agent"
    kinds: ClassVar[tuple[str, ...] | None] = None
    """The kinds of study that it can take part in; None for all."""

    offers_skills: ClassVar[bool] = False
    """It finds a condition's skills by itself, so its system prompt need not list them."""

    unkeyed: tuple[Path, ...] = Field(
        default=(), exclude=True, description="Imports and programs whose edits reuse the stored trials"
    )

    cannot_vary: bool = Field(
        default=False, exclude=True, description="It answers alike every time, so that any change is real"
    )

    @abstractmethod
    def run(self, task: Input, workspace: Any) -> str:
        """`workspace` is a `leadline.Workspace`. That is built on this module, which cannot name it."""

    def identity(self) -> Json:
        """What the key holds of this agent: by default its configuration and its module's source."""
        return {
            "class": type(self).__qualname__,
            "source": hash_source(Path(inspect.getfile(type(self)))),
            "config": self.model_dump(mode="json"),
        }

    def keyed(self) -> Json:
        """Its part of a trial's key: its identity, and the user's code that this does not hold already."""
        identity, files = self.identity(), class_files(type(self))
        # A subclass of a shipped agent may inherit an identity that knows nothing of its module.
        is_held = "class" in identity or not type(self).identity.__module__.startswith("leadline.")
        named = list(map(project_path, self.keyed_files()))
        if absent := [str(each) for each in named if not each.is_file()]:
            raise InputError.listing(f"These keyed_files of {type(self).__name__} are not files", absent)
        held = files[:1] if is_held else []
        code = without(reached_code(files, self.model_dump() if files else None), held) + named
        digest = hash_code(without(code, self.unkeyed))
        return identity | ({"code": digest} if digest else {})

    def keyed_files(self) -> list[Path]:
        """Files that the key must hold beside its class's code, such as a prompt."""
        return []

    def own_files(self) -> tuple[Path, ...]:
        """The host's files and folders that its sandbox shows, whatever the condition."""
        return ()

    def costs_money(self) -> bool:
        return False

    def worst_call_usd(self, task: Input) -> float:
        """About the most that its first call on this input can cost, or 0 if that is not known."""
        return 0

    def check_ready(self) -> None:
        """Raise `InputError` if a trial could not start, as when a key or a price is missing."""


def is_offline(role: Role) -> bool:
    """Shipped baselines and ceilings: free, repeatable, and trusted on a machine with no sandbox."""
    return role in OFFLINE_ROLES
