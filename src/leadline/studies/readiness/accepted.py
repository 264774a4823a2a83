"""`gold/STUDY/references.yml`: each question's accepted value, and each decision. See `docs/releases.md`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from leadline.core.cells import file_name
from leadline.core.disk.files import write_atomically
from leadline.core.hashing import hash_json
from leadline.core.held_out import held_out_part
from leadline.core.records import Frozen, require_readable
from leadline.core.storage.project import Project
from leadline.data.yaml_files import load_yaml, read_yaml, yaml_text
from leadline.studies.readiness.timelines import Accepted

FORMAT = 1
HEADING = "# Accepted references. `leadline release add` and `leadline references decide` write this file.\n"


class AcceptedFile(Frozen):
    format: int = FORMAT
    release: str = Field(description="New or edited SQL is run on this release")
    releases: tuple[str, ...] = Field(description="Oldest first, with any that the study no longer lists")
    questions: dict[str, Accepted] = {}

    @classmethod
    def read(cls, path: Path) -> "AcceptedFile | None":
        """With its held-out part."""
        public, private = cls.read_part(path), cls.read_part(held_out_part(path))
        if not (public and private):
            return public or private
        releases, questions = private.order(public.releases), public.questions | private.questions
        return cls(release=public.release, releases=tuple(releases), questions=questions)

    @classmethod
    def read_part(cls, path: Path) -> "AcceptedFile | None":
        if not path.exists():
            return None
        require_readable(path, read_yaml(path), FORMAT)
        return load_yaml(path, cls)

    def write(self, path: Path) -> None:
        content = {"format": FORMAT, **self.model_dump(mode="json", by_alias=True, exclude_defaults=True)}
        write_atomically(path, HEADING + yaml_text(content))

    def covers(self, case: str) -> bool:
        return case in self.questions

    def only(self, keep: Callable[[str], bool]) -> "AcceptedFile":
        kept = {case: entry for case, entry in self.questions.items() if keep(case)}
        return self.model_copy(update={"questions": kept})

    @property
    def digest(self) -> str:
        """Of all that a mark depends on."""
        unmarked = {"decisions": {"__all__": {"why", "date"}}}
        return hash_json({case: each.model_dump(exclude=unmarked) for case, each in self.questions.items()})

    def order(self, listed: Sequence[str]) -> list[str]:
        """The study's releases in its own order, and each dropped one after the release that it followed."""
        order = list(listed)
        for place, name in enumerate(self.releases):
            if name not in order:
                order.insert(order.index(self.releases[place - 1]) + 1 if place else 0, name)
        return order

    @model_validator(mode="after")
    def _releases_are_known(self) -> Self:
        named = {entry.release for entry in self.questions.values()}
        named |= {each.release for entry in self.questions.values() for each in entry.decisions}
        if unknown := {self.release, *named} - set(self.releases):
            raise ValueError(f"{', '.join(sorted(unknown))} is missing under `releases`")
        return self


def accepted_path(project: Project, study: str) -> Path:
    return project.path(Path("gold", file_name(study), "references.yml"))
