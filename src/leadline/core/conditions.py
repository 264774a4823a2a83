"""What an agent may reach: mounts, tools, hosts and limits."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import Field

from leadline.core.disk.cache import cached_folder, hold, with_fixed_time
from leadline.core.disk.files import copy_files, write_texts
from leadline.core.errors import InputError
from leadline.core.hashing import files_under, hash_files, hash_json
from leadline.core.records import Frozen, Json


class Limits(Frozen):
    """What one trial may use."""

    seconds: float = Field(default=1200, gt=0, allow_inf_nan=False)
    turns: int = Field(default=100, gt=0)
    usd: float = Field(default=3, gt=0, allow_inf_nan=False)
    memory_mb: int = Field(default=4096, gt=0, description="For each process in the sandbox")
    file_mb: int = Field(default=2048, gt=0, description="For each file that the agent writes")
    workspace_mb: int = Field(default=8192, gt=0, description="For all the files that the agent writes")
    output_characters: int = Field(default=20_000, gt=0, description="Longer tool output is cut")


class Network(Frozen):
    """Hosts that the agent may reach. What they serve changes, so a date label stands in for a hash."""

    allow: tuple[str, ...] = Field(min_length=1)
    as_of: str


@dataclass(frozen=True)
class Mount:
    """A read-only folder that the sandbox shows at `/data/<name>`.

    It is built on first use in a cache folder named by its digest, so that it cannot change under a running
    trial and the sandbox's mount table gives away none of the user's paths. All that it holds has one fixed
    time, so that `ls -l` prints the same on every release and machine.
    """

    name: str
    digest: str
    cache: Path
    fill: Callable[[Path], None] = field(compare=False, repr=False)
    evictable: bool = field(default=False, compare=False, repr=False)
    """Its folder is large, so it may be removed once no `Mount` that gave it out is left."""

    @classmethod
    def of_files(cls, name: str, files: Mapping[str, Path], cache: Path) -> "Mount":
        digest = hash_files(files)

        def copy(folder: Path) -> None:
            copy_files(files, folder)
            if hash_files({relative: folder / relative for relative in files}) != digest:
                raise InputError(f"The files of '{name}' changed after the run was planned. Run it again.")

        return cls(name, digest, cache, copy)

    @property
    def target(self) -> str:
        return f"/data/{self.name}"

    def folder(self) -> Path:
        return with_fixed_time(cached_folder(self._place, self.fill))

    @cached_property
    def _place(self) -> Path:
        place = self.cache / "mounted" / self.digest
        if self.evictable:
            hold(place, self)
        return place


def text_mount(name: str, texts: Mapping[str, str | bytes], cache: Path) -> Mount:
    contents = {file: text.encode() if isinstance(text, str) else text for file, text in texts.items()}
    digest = hash_json({file: hashlib.sha256(content).hexdigest() for file, content in contents.items()})
    return Mount(name, digest, cache, lambda folder: write_texts(folder, texts))


class ToolResult(Frozen):
    output: str
    failed: bool = False
    details: Json = Field(default={}, description="Kept in the transcript, and not shown to the agent")


class Tool(ABC):
    """Something an agent can call. One instance serves every trial, so its state is the transcript.

    Its methods get the trial's `Workspace`. That is built on this module, so only subclasses name the type.
    """

    name: str
    description: str
    parameters: Json
    """A JSON Schema for the arguments."""

    def identity(self) -> Json:
        """What the key holds of this tool. Extend it with whatever else changes the tool's replies."""
        return {"name": self.name, "description": self.description, "parameters": self.parameters}

    def prepare(self, workspace: Any) -> None:
        """Do now whatever the first call would have to wait for."""
        return

    @abstractmethod
    def run(self, arguments: Json, workspace: Any) -> ToolResult: ...


@dataclass(frozen=True)
class Python:
    """A team's own environment, which is `python` in the sandbox."""

    folder: Path
    label: str
    """It stands for the packages in the key."""
    packages: tuple[str, ...]
    shown: tuple[Path, ...]
    """The folder, and the installations that its interpreter links to."""


@dataclass(frozen=True)
class Additions:
    """What a team has built for its agents, as the agent is told of it. Every word here is keyed."""

    skills: Mapping[str, str] = field(default_factory=dict)
    """Each skill's description, by name."""
    skill_listing: str = ""
    """For an agent that has no way of its own to offer skills."""
    briefing: str = ""
    """Servers' instructions, and where the metadata is."""
    sources: tuple[Path, ...] = ()
    """The servers' own files."""
    is_earlier: bool = False
    """A skill or a server has been edited since."""


@dataclass(frozen=True)
class Condition:
    """All that an agent may reach in a trial."""

    mounts: tuple[Mount, ...] = ()
    tools: tuple[Tool, ...] = ()
    limits: Limits = field(default_factory=Limits)
    network: Network | None = None
    python: Python | None = None
    additions: Additions = field(default_factory=Additions)

    def identity(self) -> Json:
        told = {"skills": self.additions.skill_listing, "briefing": self.additions.briefing}
        return {
            "mounts": {mount.name: mount.digest for mount in self.mounts},
            "tools": [tool.identity() for tool in self.tools],
            "limits": self.limits.model_dump(mode="json"),
            "network": self.network.model_dump(mode="json") if self.network else None,
            **({"python": self.python.label} if self.python else {}),
            **{name: text for name, text in told.items() if text},
        }

    def room_for(self, output: str) -> int:
        """How many characters of a tool's output are shown. A skill's Markdown files do not count."""
        limit = self.limits.output_characters
        if len(output) <= limit:
            return limit
        texts = {
            file.read_bytes().decode("utf-8-sig", errors="replace").strip()
            for mount in self.mounts
            if mount.name == "skills"
            for name, file in files_under(mount.folder()).items()
            if name.lower().endswith(".md")
        }
        return limit + sum(len(text) for text in texts if text in output)
