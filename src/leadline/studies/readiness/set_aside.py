"""Keeps held-out questions, and all that is written about them, out of git."""

import json
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import yaml

from leadline.core.disk.files import locked, write_atomically
from leadline.core.errors import InputError
from leadline.core.git import git_text
from leadline.core.hashing import hash_file
from leadline.core.privacy import FOLDER, held_out_part
from leadline.core.records import Json
from leadline.core.storage.project import Project
from leadline.data.text import read_text
from leadline.data.yaml_files import LOADER, fields_of, load_stored, yaml_text
from leadline.results.scoresheets import ScoreSheet, sealed
from leadline.studies.readiness.accepted import AcceptedFile, accepted_path
from leadline.studies.readiness.questions import (
    JSON_LINES,
    YAML_SUFFIXES,
    Question,
    QuestionFile,
    held_out_script,
    read_entries,
    read_questions,
    script_path,
)
from leadline.studies.readiness.rulings import Rulings, rulings_path
from leadline.studies.readiness.second_references import SecondReferences, second_references_path
from leadline.tracking.dvc_paths import ignore, is_ignored, keep_in_dvc, pin_of, require_as_pinned

log = logging.getLogger(__name__)

GoldFile = AcceptedFile | Rulings | SecondReferences
"""The files that have entries by question, and so a held-out part."""

COMMENTS_ABOVE = re.compile(r"(?:^[ \t]*#.*\n)+(?=[ \t]*-\s*\Z)", re.MULTILINE)


def with_stubs(text: str, questions: Sequence[Question], path: Path) -> str:
    """`questions` are those that the text lists. The comments above and within an entry go with it."""
    if path.suffix.lower() in JSON_LINES:
        lines = zip(filter(str.strip, text.split("\n")), questions, strict=True)
        return "".join(f"{json.dumps(_stub(each)) if each.held_out else line}\n" for line, each in lines)
    for node, question in reversed(list(zip(list_node(text).value, questions, strict=True))):
        if question.held_out:
            start, end = node.start_mark.index, len(text[: _end(node)].rstrip())
            stub = json.dumps(_stub(question), ensure_ascii=False)
            inner_comments = rf"\A(?:[ \t]+#.*)?(?:\s*\n[ \t]{{{node.start_mark.column},}}#.*)*"
            text = COMMENTS_ABOVE.sub("", text[:start]) + stub + re.sub(inner_comments, "", text[end:])
    return text


def list_node(text: str) -> Any:
    """The node that lists a YAML file's questions."""
    root = next(node for node in yaml.compose_all(text, LOADER) if node.value)
    return fields_of(root).get("questions", root)


def entry_of(question: Question) -> Json:
    return question.model_dump(mode="json", exclude_defaults=True, exclude={"script"})


def as_text(entries: Sequence[Json], path: Path, release: str | None = None) -> str:
    """A questions file in the format that its name says."""
    if path.suffix.lower() in JSON_LINES:
        return "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in entries)
    content = {**({"release": release} if release else {}), "questions": list(entries)}
    if path.suffix.lower() == ".json":
        return json.dumps(content, indent=2, ensure_ascii=False) + "\n"
    return yaml_text(content, width=110)


def _stub(question: Question) -> Json:
    return {"id": question.id, "held_out": True}


def _end(node: yaml.Node) -> int:
    """A block's own end lies at the start of whatever follows, past any comments on that."""
    if not isinstance(node, yaml.CollectionNode) or node.flow_style:
        return int(node.end_mark.index)
    last = node.value[-1]
    return _end(last[1] if isinstance(last, tuple) else last)


ORIGINALS = "originals"
"""In `held_out/`: each file as it was before entries were taken out of it."""


def open_questions(project: Project, study: str, path: Path) -> QuestionFile:
    """A study's questions, once all its held-out gold is known to be here, and out of git."""
    if any(pin_of(each).exists() for each in _places(project, study, path)):
        with _turn(project):
            for place in _places(project, study, path):
                require_as_pinned(project, place)
    file = read_questions(path, project.root)
    if any(each.held_out for each in file.questions):
        set_aside_held_out(project, study, path)
    return file


def set_aside_held_out(project: Project, study: str, questions: Path, *, is_new: bool = False) -> list[Path]:
    """Move all that git could see of a study's held-out questions to DVC, and return the files changed.

    No key or score changes, and a second call changes nothing. Each entry is written to its new place
    before it leaves the old one, so a call that was killed is finished by the next. `is_new` says that no
    commit can hold them.
    """
    if project.root != project.home:  # An experiment's copy is thrown away.
        return []
    with _turn(project):
        places = _places(project, study, questions)
        for place in places:
            require_as_pinned(project, place)
        file = read_questions(questions, project.root)
        if not (prompts := {each.id: each.prompt for each in file.questions if each.held_out}):
            return []
        changed = []
        if (imported := project.imported(study)).exists() and not (imported / ".gitignore").exists():
            keep_in_dvc(project, imported)
            changed.append(imported)
        moved = [
            *_move_questions(project, file, questions),
            *_move_scripts(project, file, questions),
            *_move_entries(AcceptedFile, accepted_path(project, study), file.questions),
            *_move_entries(Rulings, rulings_path(project, study), file.questions),
            *_move_entries(SecondReferences, second_references_path(project, study), file.questions),
        ]
        for folder in (each for each in places if each.name == FOLDER and each.exists()):
            if moved or (project.dvc_root and not pin_of(folder).exists()):
                keep_in_dvc(project, folder)
        changed += [*moved, *_seal_sheet(project.root / "data" / "scores" / f"{study}.json", prompts)]
    if not is_new and any(
        git_text(project.root, "log", "-1", "--format=%h", "--", str(each)) for each in changed
    ):
        log.warning(
            "Held-out gold was moved out of %s. Commit that. Earlier commits keep whatever they held of it, "
            "so do not share them with those from whom it is held out.",
            ", ".join(str(each.relative_to(project.root)) for each in changed),
        )
    return changed


def save(project: Project, path: Path, content: GoldFile, questions: Sequence[Question]) -> Path:
    """Write a file of references or rulings in its two parts, and return what there is to commit."""
    with _turn(project):
        if not _write_parts(content, path, questions):
            return path
        keep_in_dvc(project, held_out_part(path).parent)
    return path.parent


def _places(project: Project, study: str, questions: Path) -> list[Path]:
    """All that DVC may keep for this study."""
    folders = [held_out_part(each).parent for each in (questions, accepted_path(project, study))]
    places = dict.fromkeys([*folders, questions, project.imported(study)])
    return [each for each in places if each.is_relative_to(project.root)]


def _turn(project: Project) -> AbstractContextManager[bool]:
    """The jobs of a sweep start together, and none may see a move half done."""
    return locked(project.state / "held-out.lock")


def _is_within_git(project: Project, path: Path) -> bool:
    return path.resolve().is_relative_to(project.root) and not is_ignored(path)


def _move_questions(project: Project, file: QuestionFile, path: Path) -> Iterator[Path]:
    written = [each for each in read_entries(path).questions if isinstance(each, Question) and each.held_out]
    if not (written and _is_within_git(project, path)):
        return
    if path.suffix.lower() not in (*YAML_SUFFIXES, *JSON_LINES):  # A spreadsheet is not rewritten.
        keep_in_dvc(project, path)
        yield path
        return
    _keep_original(path)
    earlier = read_entries(part).questions if (part := held_out_part(path)).exists() else ()
    kept = {each.id: entry_of(each) for each in (*earlier, *written) if isinstance(each, Question)}
    write_atomically(part, as_text(list(kept.values()), part))
    write_atomically(path, _stubbed(file, path))
    yield path


def _stubbed(file: QuestionFile, path: Path) -> str:
    """The file's own text with stubs, if that reads back as it should. With shared anchors it may not."""
    entries = [_stub(each) if each.held_out else entry_of(each) for each in file.questions]
    afresh, draft = as_text(entries, path, file.release), held_out_part(path).with_name(f"draft-{path.name}")
    try:
        write_atomically(draft, afresh)
        wanted = read_entries(draft)
        write_atomically(draft, text := with_stubs(read_text(path), file.questions, path))
        return text if read_entries(draft) == wanted else afresh
    except (InputError, yaml.YAMLError):
        return afresh
    finally:
        draft.unlink()


def _move_scripts(project: Project, file: QuestionFile, path: Path) -> Iterator[Path]:
    """A script that a public question runs too is public."""
    scripted = [(each, script_path(each, path, project.root)) for each in file.questions if each.python]
    public = {script.resolve() for each, script in scripted if not each.held_out}
    leaving = [
        (each, script)
        for each, script in scripted
        if script.resolve() not in public
        and script != held_out_script(each, path)
        and _is_within_git(project, script)
    ]
    for question, script in leaving:
        ignore(held_out_part(path).parent)
        write_atomically(held_out_script(question, path), script.read_bytes())
    for script in dict.fromkeys(script.resolve() for _, script in leaving):
        script.unlink()
        yield script


def _move_entries(kind: type[GoldFile], path: Path, questions: Sequence[Question]) -> Iterator[Path]:
    tracked = load_stored(path, kind)
    if tracked and any(each.held_out and tracked.covers(each.id) for each in questions):
        _keep_original(path)
        _write_parts(kind.read(path) or tracked, path, questions)
        yield path


def _write_parts(content: GoldFile, path: Path, questions: Sequence[Question]) -> bool:
    """Returns whether the held-out part changed. A removed question's entry stays in the part that has it."""
    held_out, part = {each.id: each.held_out for each in questions}, held_out_part(path)
    before = load_stored(part, type(content))

    def is_held_out(case: str) -> bool:
        return held_out.get(case, bool(before and before.covers(case)))

    private, public = content.only(is_held_out), content.only(lambda case: not is_held_out(case))
    if is_changed := private != before and bool(before or public != content):
        ignore(part.parent)
        private.write(part)
    public.write(path)
    return is_changed


def _seal_sheet(path: Path, prompts: dict[str, str]) -> Iterator[Path]:
    try:
        sheet = ScoreSheet.parse(read_text(path), path)
    except InputError:  # It is absent or damaged, and `dvc repro` will write it.
        return
    if (safe := sealed(sheet, prompts)) != sheet:
        write_atomically(path, safe.to_text())
        yield path


def _keep_original(path: Path) -> None:
    ignore(folder := held_out_part(path).parent)
    write_atomically(folder / ORIGINALS / f"{hash_file(path)[:8]}-{path.name}", path.read_bytes())
