"""Makes a new project: its files, its git and DVC repositories, and its first commit."""

import logging
import re
import shutil
import subprocess
import sys
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from leadline.core.disk.files import copy_files, remove_folder
from leadline.core.errors import InputError, LeadlineError
from leadline.core.git import git_text
from leadline.core.hashing import files_under
from leadline.core.plans import first_trials
from leadline.core.privacy import held_out_part, revealing, shown_files
from leadline.core.storage.project import Project
from leadline.core.template import template_path
from leadline.data.releases.contents import source_files
from leadline.data.releases.extracts import Extract
from leadline.data.yaml_files import yaml_text
from leadline.operations.config.request import Request
from leadline.operations.config.selection import open_study, select
from leadline.studies.leaks import refuse_leaks
from leadline.studies.readiness.config import RELEASE_NAME, RELEASE_NAME_RULE
from leadline.studies.readiness.questions import (
    YAML_SUFFIXES,
    QuestionFile,
    is_bare_list,
    read_questions,
    script_path,
)
from leadline.studies.readiness.sources import refuse_copy_of_questions
from leadline.studies.readiness.study import ReadinessStudy
from leadline.tracking.commits import PROJECT_ID

STUDY = "main"
SHARED = (
    "conf",
    "dvc.yaml",
    ".dvcignore",
    ".gitattributes",
    *(f"{each}/.gitignore" for each in ("data", "plots", "reports")),
)
BUILT_IN = ("skills", "gold", "params.yaml")
OTHER_KINDS = re.compile(r"^kind: (?!readiness)|leadline\.(builtin|studies\.holdout)\.", re.MULTILINE)
"""In a file of conf/ that serves only the built-in studies of other kinds."""
NO_QUESTIONS = "# `leadline questions accept` adds drafts here. Add your own too.\nquestions: []\n"
IGNORED = "/.leadline/\n/.venv/\n/logs/\n__pycache__/\n"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class OwnData:
    questions: Path | None
    releases: dict[str, str]
    raw: Path | None
    extracts: Mapping[str, Extract]


def init(
    folder: Path | str,
    *,
    questions: Path | str | None = None,
    releases: Mapping[str, Path | str] | None = None,
    raw: Path | str | None = None,
    rev: str | Mapping[str, str] | None = None,
    exclude: Sequence[str] = (),
    held_out: bool = False,
) -> Path:
    """Make a git and DVC project, with the built-in studies or your own data, and return its folder.

    Args:
        questions: Your questions: YAML, JSON, JSON Lines, CSV or xlsx. Without them, the study has none yet.
        releases: Each release's source by its name. The last is the current one.
        raw: A folder of the providers' own files.
        rev: For sources in git, a tag, branch or commit by the release's name. One release needs no name.
        exclude: Files to leave out of these releases and of later ones, as in a `.gitignore`.
        held_out: Errors and warnings may quote held-out questions.

    Raises:
        InputError: The folder is not empty, or the data or the questions are bad. Nothing is left behind.
    """
    own = None
    if questions or releases or raw or rev or exclude:
        if not releases:
            raise InputError("A study on your own data needs at least one --release NAME=SOURCE.")
        revs = _revs(rev, releases)
        sources = {name: release_source(name, str(each), revs.get(name)) for name, each in releases.items()}
        extracts = {name: Extract.of(sources[name], revs.get(name), patterns(exclude)) for name in sources}
        raw = _existing(raw, "--raw") if raw else None
        own = OwnData(_existing(questions, "--questions") if questions else None, sources, raw, extracts)
    with revealing(held_out):
        make_project(Path(folder), own)
    return Path(folder).resolve()


def _revs(rev: str | Mapping[str, str] | None, releases: Mapping[str, object]) -> Mapping[str, str]:
    if isinstance(rev, str) and len(releases) == 1:
        return dict.fromkeys(releases, rev)
    if isinstance(rev, str) or not set(rev or ()) <= set(releases):
        raise InputError(f"Write --rev as NAME=REV, where NAME is one of {', '.join(map(str, releases))}.")
    return rev or {}


def patterns(exclude: Sequence[str]) -> Sequence[str]:
    """A Python caller may give one pattern without a list."""
    return [exclude] if isinstance(exclude, str) else exclude


def make_project(folder: Path, own: OwnData | None) -> None:
    folder = folder.resolve()
    if not shutil.which("git"):
        raise InputError("git is not on PATH. Install it, as DVC needs it.")
    existed = folder.exists()
    if existed and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not an empty folder. Name a new one.")
    try:
        _copy(SHARED if own else SHARED + BUILT_IN, folder)
        (folder / ".gitignore").write_text(IGNORED)
        # It tells this project and its clones from others in a shared MLflow store.
        (folder / PROJECT_ID).write_text(f"{uuid.uuid4().hex}\n")
        if own:
            _write_own_study(folder, own)
        if outer := git_text(folder, "rev-parse", "--show-toplevel"):
            log.warning(
                "%s lies inside the git repository %s, and gets a nested one of its own. To make it part "
                "of the outer one, delete its .git folder and commit its files there.",
                *(folder, outer),
            )
        _start_repositories(folder)
        if own:
            _accept_references(Project(folder, folder), own.extracts)
        _commit(folder)
    except BaseException:
        remove_folder(folder)
        if existed:
            folder.mkdir()
        raise


def _accept_references(project: Project, extracts: Mapping[str, Extract]) -> None:
    """It also refuses bad data or gold now, while that is easy to mend."""
    first = open_study(project, Request())
    assert isinstance(first, ReadinessStudy)
    first.sources.added |= extracts
    first.accept_first_references()
    if not first.all_questions():
        first.sources.database(first.config.release)
        return
    study = (selection := select(project, Request())).study
    refuse_leaks(study, [trial for cell in selection.cells for trial in islice(first_trials(study, cell), 1)])


def named_sources(releases: Sequence[str], flag: str = "--release", what: str = "SOURCE") -> dict[str, str]:
    sources: dict[str, str] = {}
    for given in releases:
        name, _, source = given.partition("=")
        if not source or name in sources:
            raise InputError(f"{flag} {given}: give each release once, as NAME={what}.")
        sources[name] = source
    return sources


def release_source(name: str, source: str, rev: str | None = None) -> str:
    """A URL, or an absolute path that exists. With `rev`, it need exist only in that commit."""
    if not isinstance(name, str):
        raise InputError(f"A release's name is text, and {name!r} is not. Put it in quotes.")
    if not RELEASE_NAME.fullmatch(name):
        raise InputError(f"--release {name}={source}: {RELEASE_NAME_RULE}.")
    if name == "null":
        raise InputError("release=null stands for the release under test. Choose another name.")
    if rev is not None and "://" not in source:
        return str(Path(source).expanduser().resolve())
    return source if "://" in source else str(_existing(source, f"--release {name}"))


def _existing(path: Path | str, flag: str) -> Path:
    if not (path := Path(path).expanduser().resolve()).exists():
        raise InputError(f"{flag}: {path} does not exist.")
    return path


def _copy(names: Sequence[str], folder: Path) -> None:
    for name in names:
        source = template_path(name)
        files = files_under(source) if source.is_dir() else {"": source}
        copy_files({str(Path(name, inner)): path for inner, path in files.items()}, folder)


def _write_own_study(folder: Path, own: OwnData) -> None:
    questions = folder / "gold" / STUDY / "questions.yml"
    questions.parent.mkdir(parents=True)
    if own.questions:
        _copy_questions(own.questions, questions, own, folder)
    else:
        questions.write_text(NO_QUESTIONS, encoding="utf-8")
    for file in (*folder.glob("conf/condition/*"), *folder.glob("conf/model/*")):
        if OTHER_KINDS.search(file.read_text(encoding="utf-8")):
            file.unlink()
    notes = (
        "# Your own words in the report. Under `questions`, say by id what a disagreement turned out to be."
    )
    _write_yaml(questions.with_name("notes.yml"), notes, {"questions": {}, "limitations": []})
    remove_folder(folder / "conf" / "study")
    study = {
        "kind": "readiness",
        "questions": f"gold/{STUDY}/questions.yml",
        "notes": f"gold/{STUDY}/notes.yml",
        "releases": {name: uninterpolated(source) for name, source in own.releases.items()},
        **({"raw": uninterpolated(str(own.raw))} if own.raw else {}),
        "models": [
            {"model": "oracle", "conditions": ["release"]},
            {"model": "keyword"},
            {"model": "decline"},
        ],
        "conditions": ["closed", *(["raw"] if own.raw else []), "release"],
    }
    advice = "# To put a model in the pipeline, add it under `models`: {model: sonnet-5-5, effort: low}"
    _write_yaml(folder / "conf" / "study" / f"{STUDY}.yaml", advice, study)
    params = {"studies": {STUDY: {"release": list(own.releases)[-1], "repeats": 1}}}
    _write_yaml(folder / "params.yaml", f"# Each entry overlays conf/study/{STUDY}.yaml.", params)


def _copy_questions(original: Path, questions: Path, own: OwnData, folder: Path) -> None:
    parsed = read_questions(original, Path.cwd())
    if not parsed.questions:
        raise InputError(f"{original} has no questions. Leave out --questions, and draft some afterwards.")
    moved = _copy_scripts(parsed, original, questions.parent)
    if moved == parsed and _is_plain(original):
        shutil.copyfile(original, questions)
    else:
        unread = {"questions": {"__all__": {"script"}}}
        _write_yaml(questions, "", moved.model_dump(mode="json", exclude_defaults=True, exclude=unread))
    if own.raw and own.raw.is_dir():
        refuse_copy_of_questions(shown_files(own.raw), original)
    for name, source in own.releases.items():
        extract = own.extracts[name]
        given = (
            extract.checkout(Path(source), Project(folder, folder).cache) if extract.commit else Path(source)
        )
        if given.is_dir():
            refuse_copy_of_questions(source_files(given, extract.exclude), original)


def _is_plain(questions: Path) -> bool:
    is_whole = not held_out_part(questions).exists()
    return is_whole and questions.suffix.lower() in YAML_SUFFIXES and not is_bare_list(questions)


def _copy_scripts(file: QuestionFile, source: Path, gold: Path) -> QuestionFile:
    """Returns the questions with the paths that their scripts have in `gold`."""
    questions = []
    for question in file.questions:
        if question.python:
            script, name = script_path(question, source, Path.cwd()), Path(question.python)
            if name.is_absolute() or ".." in name.parts or name.parts[0] == "gold":
                name = Path(script.name)
                if (gold / name).exists() and (gold / name).read_bytes() != script.read_bytes():
                    raise InputError(f"{source} names two scripts that are called {name}. Rename one.")
                question = question.model_copy(update={"python": str(name)})
            copy_files({str(name): script}, gold)
        questions.append(question)
    return file.model_copy(update={"questions": tuple(questions)})


def uninterpolated(path: str) -> str:
    """A path as Hydra must be given it, to read it as it is."""
    return path.replace("${", r"\${")


def _write_yaml(path: Path, comment: str, content: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    text = yaml_text(content, width=110)
    path.write_text(f"{comment}\n{text}".lstrip(), encoding="utf-8")


def _start_repositories(folder: Path) -> None:
    _run(folder, "git", "init", "--quiet")
    _run(folder, sys.executable, "-m", "dvc", "init", "--quiet")
    shutil.copyfile(template_path(".dvc/config"), folder / ".dvc" / "config")


def _commit(folder: Path) -> None:
    _run(folder, "git", "add", "--all")
    known = git_text(folder, "var", "GIT_AUTHOR_IDENT")
    author = [] if known else ["-c", "user.name=Leadline", "-c", "user.email=leadline@localhost"]
    _run(folder, "git", *author, "commit", "--quiet", "--message", "Start a Leadline project")


def _run(folder: Path, *argv: str) -> None:
    done = subprocess.run(argv, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise LeadlineError(f"`{' '.join(argv)}` failed: {done.stderr.strip() or done.stdout.strip()}")
