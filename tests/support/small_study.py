"""A user's own readiness study, as small as can be: five questions on one table."""

import re
import shutil

import yaml

from leadline.core.storage.project import Project
from leadline.operations.config.request import Request
from leadline.operations.config.selection import open_study
from tests.support.lab import Lab
from tests.support.needs import REPOSITORY
from tests.support.projects import Shell

CATCHES = {f"s{n}": 10 * n for n in range(1, 6)}
MODEL = ("model=sonnet-5-5", "condition=closed", "tracking=off")


def question(n, **changes):
    return {
        "id": f"Q{n}",
        "tier": "retrieval",
        "kind": "number",
        "tol": {"abs": 0},
        "text": f"How many eggs were caught at s{n}?",
        "sql": f"select max(eggs) from tows where station = 's{n}'",
        **changes,
    }


def write_questions(path, questions=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump({"questions": questions or [question(n) for n in range(1, 6)]}))
    return path


def write_release(folder, **changes):
    folder.mkdir(parents=True, exist_ok=True)
    rows = "".join(f"{station},{eggs}\n" for station, eggs in (CATCHES | changes).items())
    (folder / "tows.csv").write_text("station,eggs\n" + rows)
    return folder


def knows(request):
    """A scripted model that is always right."""
    return f"FINAL ANSWER: {10 * asked(request)}"


def asked(request):
    return int(re.search(r"at s(\d+)", request.prompt)[1])


def small_project(folder, **study):
    """Without git or DVC, which is quicker than `leadline init`."""
    shutil.copytree(REPOSITORY / "conf", folder / "conf", ignore=shutil.ignore_patterns("study"))
    write_questions(folder / "gold" / "main" / "questions.yml")
    write_release(folder / "v1", s1=11)
    write_release(folder / "v2")
    config = {
        "kind": "readiness",
        "questions": "gold/main/questions.yml",
        "releases": {"v1": "v1", "v2": "v2"},
        "models": [{"model": "oracle"}],
        "conditions": ["release"],
    }
    (folder / "conf" / "study").mkdir()
    (folder / "conf" / "study" / "main.yaml").write_text(yaml.safe_dump(config | study))
    (folder / "params.yaml").write_text("studies: {main: {release: v2}}")
    return Shell(folder)


class ReadinessLab(Lab):
    """The small project, with a paid model."""

    usual = ("model=sonnet-5-5", "condition=release")

    def __init__(self, folder, **study):
        super().__init__(small_project(folder, **study).folder)

    def ask(self, count, **on_v1):
        stations = {f"s{n}": 10 * n for n in range(1, count + 1)}
        write_questions(self.folder / "gold/main/questions.yml", [question(n) for n in range(1, count + 1)])
        write_release(self.folder / "v1", **stations | on_v1)
        write_release(self.folder / "v2", **stations)


def study_on(folder, source, questions, **keys):
    """The study of a small project with this one release. `questions` is a file or a list."""
    if isinstance(questions, list):
        questions = write_questions(folder / "questions.yml", questions)
    small_project(folder / "lab", **{"releases": {"v2": str(source)}, "questions": str(questions)} | keys)
    return open_study(Project.find(folder / "lab"), Request())
