"""Finds what an earlier Leadline spelled otherwise in a project's YAML files, and works out the new text.

Nothing here writes, and a file is parsed only if a search finds an old word in it. Every command can
therefore afford to ask whether the project needs `leadline upgrade`.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import yaml

from leadline.core.errors import InputError
from leadline.core.storage.project import Project

MOVED_TARGETS = {
    "leadline.studies.defects.advisor.Advisor": "leadline.builtin.standards.advisor.Advisor",
    "leadline.studies.defects.scoring.study.CheckingStudy": "leadline.studies.defects.study.DefectsStudy",
    "leadline.studies.harmonization.baselines.StringMatching": (
        "leadline.builtin.soil.baseline.agents.StringMatching"
    ),
    "leadline.studies.holdout.beam.BeamTask": "leadline.builtin.beam.task.BeamTask",
    "leadline.studies.readiness.climate.full_release": "leadline.builtin.climate.records.full_release",
    "leadline.studies.readiness.climate.provider_files": "leadline.builtin.climate.records.provider_files",
    "leadline.studies.readiness.climate.tidied_release": "leadline.builtin.climate.records.tidied_release",
}
"""From each old `_target_` to today's."""
ADVISOR_STUDY = "leadline.studies.defects.standards.StandardsStudy"
"""It used to be chosen for any defects study that had a `snapshot` or a `policy`."""
MERGED_STAGES = {"code": "plan", "pin": "plan", "score": "report", "export": "check"}
"""From each stage that `dvc.yaml` no longer has to the one that does its work."""

TARGET = re.compile(r"""(_target_["']?\s*:\s*["']?)(leadline\.[\w.]+)""")


class Edit(NamedTuple):
    path: Path
    text: str
    """The whole of the file's new text."""
    change: str


def require_upgraded(project: Project) -> None:
    if has_old_stages(project) or any(next(find(project), None) for find in FINDERS):
        raise InputError("This project has files of an earlier Leadline. Run `leadline upgrade` first.")


def has_old_stages(project: Project) -> bool:
    stages = re.findall(r"(?m)^[^#\n]*\bleadline stage (\w+)", text_of(project.root / "dvc.yaml"))
    return any(stage in MERGED_STAGES for stage in stages)


def moved_targets(project: Project) -> Iterator[Edit]:
    for path in _files_with_targets(project):
        text = text_of(path)
        if moved := [old for _, old in TARGET.findall(text) if old in MOVED_TARGETS]:
            new = TARGET.sub(lambda found: found[1] + MOVED_TARGETS.get(found[2], found[2]), text)
            names = ", ".join(MOVED_TARGETS[old] for old in dict.fromkeys(moved))
            yield Edit(path, new, f"`_target_` now names {names}")


def unnamed_advisor_studies(project: Project) -> Iterator[Edit]:
    params = text_of(project.root / "params.yaml")
    for path in _study_files(project):
        text = text_of(path)
        kind = re.search(r"""(?m)^kind *: *["']?defects\b[^\r\n]*(\r?\n)?""", text)
        if not kind or re.search(r"(?m)^_target_ *:", text):
            continue
        own, overlay = entries(text), entries(params, "studies", path.stem)
        if "_target_" not in overlay and {*own, *overlay} & {"snapshot", "policy"}:
            line = f"_target_: {ADVISOR_STUDY}" + (kind[1] or "\n")
            yield Edit(path, text[: kind.start()] + line + text[kind.start() :], "named its `_target_`")


def reader_keys(project: Project) -> Iterator[Edit]:
    """Only readiness studies had the key. In a study of the user's own, it is theirs."""
    params = project.root / "params.yaml"
    for study in _study_files(project):
        for path, parents in ((study, ()), (params, ("studies", study.stem))):
            text = text_of(path)
            if not re.search(r"""\breader["']? *: *[12]\b""", text):
                continue
            own = entries(text_of(study))
            is_readiness = own["kind"][1].value == "readiness" if "kind" in own else "_target_" not in own
            if is_readiness and (entry := (found := entries(text, *parents)).get("reader")):
                yield Edit(path, _without(text, *entry, is_alone=len(found) == 1), "dropped `reader`")


FINDERS = (moved_targets, unnamed_advisor_studies, reader_keys)


def text_of(path: Path) -> str:
    """With its line ends and any stray bytes as they are. A missing file is empty."""
    return path.read_bytes().decode("utf-8", "surrogateescape") if path.is_file() else ""


def _study_files(project: Project) -> list[Path]:
    return sorted((project.root / "conf" / "study").glob("*.yaml"))


def _files_with_targets(project: Project) -> list[Path]:
    root = project.root
    files = [root / "params.yaml", *sorted(root.glob("conf/**/*.y*ml")), *sorted(root.glob("gold/*/*.y*ml"))]
    # A holdout's specification may lie anywhere.
    studies = "\n".join(map(text_of, [root / "params.yaml", *_study_files(project)]))
    specs = re.findall(r"""\bspec *: *["']?([^"'\n#,{}]+\.(?:ya?ml|json))""", studies)
    return list(dict.fromkeys([*files, *map(project.path, specs)]))


def entries(text: str, *parents: str) -> dict[str, tuple[yaml.Node, yaml.Node]]:
    """The key and value of each entry in the mapping under `parents`, with their places in the text."""
    try:
        node = yaml.compose(text, yaml.SafeLoader)
    except yaml.YAMLError:  # The command that reads the file says what is wrong with it.
        return {}
    for parent in (*parents, None):
        pairs = node.value if isinstance(node, yaml.MappingNode) else []
        found = {str(key.value): (key, value) for key, value in pairs}
        node = found[parent][1] if parent in found else None
    return found


def _without(text: str, key: yaml.Node, value: yaml.Node, *, is_alone: bool) -> str:
    """A comment on the entry's line stays."""
    before, after = text[: key.start_mark.index], text[value.end_mark.index :]
    if before.rstrip(" ").endswith(("{", ",")) or after.lstrip(" ").startswith(","):
        return before + re.sub(r"^ *,? *", "", after)
    if is_alone:
        return before + "{}" + after
    if rest_of_line := re.match(r" *(\r?\n|$)", after):
        return before.rstrip(" ") + after[rest_of_line.end() :]
    return before + after.lstrip(" ")
