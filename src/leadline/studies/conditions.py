"""Turns a condition's file into what an agent may reach, for every kind of study."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from weakref import WeakKeyDictionary

from leadline.agents.tools import Bash, OwnPythonBash, ReadFile
from leadline.core.cells import Setting
from leadline.core.conditions import Additions, Condition, Mount, Network, Python, Tool
from leadline.core.errors import Impossible, InputError
from leadline.core.grouping import repeated
from leadline.core.hashing import hash_json
from leadline.core.plans import AnyStudy
from leadline.data.croissant import RECORD, read_record
from leadline.sandbox.libraries import own_python
from leadline.studies.servers import server_label, server_tools
from leadline.studies.skills import Skill, kept_copy, load_skill

# These words are in paid keys.
SKILLS_TOLD = (
    "You have these skills. When one fits the task, read its SKILL.md before you go on, and any file that it "
    "points to as you need it."
)
METADATA_TOLD = (
    f"A Croissant record of the data, with its tables, types, units and keys, is in /data/metadata/{RECORD}."
)

_made: WeakKeyDictionary[AnyStudy, dict[str, Condition]] = WeakKeyDictionary()
_pythons: WeakKeyDictionary[AnyStudy, Python] = WeakKeyDictionary()


def make_condition(
    study: AnyStudy,
    setting: Setting,
    mounts: Iterable[Mount] = (),
    tools: Iterable[Tool] = (),
    network: Network | None = None,
) -> Condition:
    """The condition that a setting describes.

    Args:
        mounts: What the study shows under this setting.
        tools: The study's own, which the setting may name beside `bash`.
        network: The hosts, if the setting names none.

    Raises:
        InputError: The setting names a tool that is not on offer, or a bad skill, server or record.
    """
    python = study_python(study) if Bash.name in setting.tools or setting.mcp else None
    offered = {tool.name: tool for tool in (OwnPythonBash() if python else Bash(), *tools)}
    if unknown := [name for name in setting.tools if name not in offered]:
        raise InputError(f"There is no tool named {unknown[0]} here. Choose from {', '.join(offered)}.")
    chosen = tuple(offered[name] for name in setting.tools)
    plain = Condition(tuple(mounts), chosen, setting.limits, setting.network or network, python)
    if not (setting.skills or setting.mcp or setting.metadata):
        return plain
    made, key = _made.setdefault(study, {}), hash_json([setting.model_dump(mode="json"), plain.identity()])
    if key not in made:
        made[key] = _with_additions(study, setting, plain)
    return made[key]


def study_python(study: AnyStudy) -> Python | None:
    own = study.config.python
    if own and study not in _pythons:
        _pythons[study] = own_python(study.project.path(own.path), own.label)
    return _pythons.get(study)


def current_versions(study: AnyStudy, setting: Setting) -> dict[str, str]:
    """The label that each of the setting's skills and servers has now, the skills first."""
    project = study.project
    skills = [load_skill(project.path(path), project.cache) for path in setting.skills]
    if twice := repeated([*(each.name for each in skills), *setting.mcp]):
        raise InputError(
            f"A condition has two skills or servers named {twice[0]}. Give each version a condition."
        )
    servers = {name: server_label(server, project) for name, server in setting.mcp.items()}
    return {each.name: each.label for each in skills} | servers


def skills_of(study: AnyStudy, setting: Setting) -> list[Skill]:
    """At the setting's versions, from the store's copies where they have been edited since.

    Raises:
        Impossible: The store has no such copy.
    """
    project = study.project
    folders = [folder for folder in map(project.path, setting.skills) if (folder / "SKILL.md").is_file()]
    present = {skill.label: skill for skill in (load_skill(each, project.cache) for each in folders)}
    found = []
    for name, label in setting.versions.items():
        if name not in setting.mcp:
            if not (label in present or (copy := kept_copy(label, project.store))):
                raise Impossible(f"the skill {name} is no longer at {label}")
            found.append(present.get(label) or load_skill(copy or Path(), project.cache))
    return found


def _with_additions(study: AnyStudy, setting: Setting, plain: Condition) -> Condition:
    skills = skills_of(study, setting)
    mounts = [*plain.mounts, *([_skills_mount(study, skills)] if skills else [])]
    mounts += [_metadata_mount(study, setting.metadata)] if setting.metadata else []
    if twice := repeated(mount.name for mount in mounts):
        raise InputError(f"A condition has two mounts named {twice[0]}. Rename its own.")
    needs_reader = (skills or setting.metadata) and Bash.name not in setting.tools
    tools, told = (
        [*plain.tools, *([ReadFile()] if needs_reader else [])],
        [METADATA_TOLD] * bool(setting.metadata),
    )
    condition = replace(plain, mounts=tuple(mounts))
    for name, server in setting.mcp.items():
        own, instructions = server_tools(study, name, server, setting.versions[name], condition)
        tools += own
        told += [f"The server whose tools start with {name}__ says:\n{instructions}"] if instructions else []
    lines = [f"- {each.name}: {each.description} (/data/skills/{each.name}/SKILL.md)" for each in skills]
    is_kept = any(each.folder.is_relative_to(study.project.store.root) for each in skills)
    additions = Additions(
        skills={each.name: each.description for each in skills},
        skill_listing="\n".join([SKILLS_TOLD, *lines]) if skills else "",
        briefing="\n\n".join(told),
        sources=tuple(study.project.path(path) for server in setting.mcp.values() for path in server.source),
        is_earlier=is_kept
        or any(
            server_label(each, study.project) != setting.versions[name] for name, each in setting.mcp.items()
        ),
    )
    return replace(condition, tools=tuple(tools), additions=additions)


def _skills_mount(study: AnyStudy, skills: Sequence[Skill]) -> Mount:
    def fill(folder: Path) -> None:
        for skill in skills:
            skill.mount.fill(folder / skill.name)

    for skill in skills:
        if "/" in skill.name or skill.name.startswith("."):
            raise InputError(f"{skill.folder}: the skill's name, '{skill.name}', cannot name a folder.")
    digest = hash_json({each.name: each.mount.digest for each in skills})
    return Mount("skills", digest, study.project.cache, fill)


def _metadata_mount(study: AnyStudy, metadata: str) -> Mount:
    if not (named := study.config.croissant if metadata == "croissant" else metadata):
        return study.croissant_mount()
    read_record(path := study.project.path(named))
    return Mount.of_files("metadata", {RECORD: path}, study.project.cache)
