"""Agent Skills: a folder with a SKILL.md, as https://agentskills.io/specification describes it."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from leadline.core.cells import file_name
from leadline.core.conditions import Mount
from leadline.core.disk.cache import cached_folder
from leadline.core.errors import InputError
from leadline.core.hashing import files_under
from leadline.core.privacy import shown_files
from leadline.core.storage.store import Store
from leadline.data.text import read_text
from leadline.data.yaml_files import parse_yaml

FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)(.*)", re.DOTALL)
NAME = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")
LONGEST = {"name": 64, "description": 1024, "compatibility": 500}
FIELDS = (*LONGEST, "license", "metadata", "allowed-tools")
PROGRAM_STARTS = (b"#!", b"\x7fELF")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Skill:
    folder: Path
    name: str
    version: str
    instructions: str
    mount: Mount
    departures: tuple[str, ...]
    """Ways in which it breaks the specification, none of which stops it from running."""
    description: str = ""

    @property
    def label(self) -> str:
        """The hash tells apart two texts that claim one version."""
        return f"{self.version}+{self.mount.digest[:8]}"

    def from_heading(self, heading: str | None) -> "Skill":
        """With only the instructions from this line on. Its number of #s and its case do not matter."""
        if heading is None:
            return self
        words = re.escape(heading.strip("# "))
        if not (
            found := re.search(rf"^#+[ \t]*{words}[ \t#]*$", self.instructions, re.MULTILINE | re.IGNORECASE)
        ):
            raise InputError(
                f"{self.folder / 'SKILL.md'} has no heading '{heading}'. Mend it, or skills.heading."
            )
        return replace(self, instructions=self.instructions[found.start() :])


def load_skill(folder: Path, cache: Path) -> Skill:
    path = folder / "SKILL.md"
    if not path.is_file():
        raise InputError(f"{folder} has no SKILL.md. Name the folder of an Agent Skill.")
    fields, body = _split(path)
    departures = tuple(_departures(fields, folder.resolve().name))
    if departures:
        log.warning("%s departs from the Agent Skills specification: %s.", path, "; ".join(departures))
    metadata = fields.get("metadata")
    version = (metadata.get("version") if isinstance(metadata, dict) else None) or fields.get("version")
    mount = _with_programs(Mount.of_files("skill", shown_files(folder), cache))
    return Skill(
        folder,
        fields["name"],
        str(version or "unversioned"),
        body,
        mount,
        departures,
        " ".join(fields["description"].split()),
    )


def _with_programs(mount: Mount) -> Mount:
    """A file's mode is not keyed, so its name and content decide whether it can be run."""

    def fill(folder: Path) -> None:
        mount.fill(folder)
        for name, path in files_under(folder).items():
            with path.open("rb") as file:
                if name.startswith("scripts/") or file.read(4).startswith(PROGRAM_STARTS):
                    path.chmod(0o755)

    return replace(mount, fill=fill)


def _split(path: Path) -> tuple[dict[str, Any], str]:
    parts = FRONT_MATTER.match(read_text(path))
    if not parts:
        raise InputError(f"{path} must start with YAML front matter between two lines of ---.")
    # Every scalar stays text, so that version 1.10 is not 1.1.
    fields = parse_yaml(parts.string[: parts.end(1)], path, as_text=True)
    for required in ("name", "description"):
        if not (isinstance(fields, dict) and fields.get(required) and isinstance(fields[required], str)):
            raise InputError(f"The front matter of {path} needs a `{required}`, as text.")
    if not parts[2].strip():
        raise InputError(f"{path} has no instructions. Write them below the front matter.")
    return fields, parts[2].strip()


def _departures(fields: dict[str, Any], folder_name: str) -> Iterator[str]:
    if not NAME.fullmatch(fields["name"]):
        yield "the name may hold only lowercase letters, digits and single hyphens"
    if fields["name"] != folder_name:
        yield f"the name is not the folder's, {folder_name}"
    for field, longest in LONGEST.items():
        if len(fields.get(field, "")) > longest:
            yield f"`{field}` is over {longest} characters"
    metadata = fields.get("metadata", {})
    if not isinstance(metadata, dict) or not all(isinstance(value, str) for value in metadata.values()):
        yield "`metadata` must map text to text"
    yield from (f"`{field}` is not a known field" for field in fields if field not in FIELDS)


def keep_copy(skill: Skill, store: Store) -> None:
    """Trials' keys hold a skill's content, so an earlier version's trials can be found only with it."""
    cached_folder(_copies(store) / file_name(skill.label) / file_name(skill.name), skill.mount.fill)


def kept_copy(label: str, store: Store) -> Path | None:
    return next((path.parent for path in _copies(store).glob(f"{file_name(label)}/*/SKILL.md")), None)


def _copies(store: Store) -> Path:
    return store.root / "skills"
