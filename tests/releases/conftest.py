import pytest

import leadline
from leadline.operations.config.request import Request
from tests.support.lab import Lab
from tests.support.small_study import question, small_project, write_questions
from tests.support.speed import share_cache

EGGS = {f"s{n}": 10 * n for n in range(1, 9)}


class ReleasesLab(Lab):
    """A project with eight questions on release v1, worked through the Python API."""

    def __init__(self, folder):
        super().__init__(small_project(folder, releases={"v1": "v1"}).folder)
        share_cache(folder)
        (folder / "params.yaml").write_text("studies: {main: {release: v1}}")
        self.tables("v1")
        self.ask()

    def tables(self, name, factor=1, column="eggs", **changes):
        (self.folder / name).mkdir(exist_ok=True)
        rows = {station: eggs * factor for station, eggs in EGGS.items()} | changes
        lines = "".join(f"{station},{eggs}\n" for station, eggs in rows.items())
        (self.folder / name / "tows.csv").write_text(f"station,{column}\n{lines}")
        return self.folder / name

    def ask(self, *more, **changes):
        questions = [question(n, **changes.get(f"Q{n}", {})) for n in range(1, 9)]
        write_questions(self.folder / "gold/main/questions.yml", [*questions, *more])

    def add(self, name, *arguments, **changes):
        return leadline.add_release(name, self.tables(name, *arguments, **changes), project=self.folder)

    def list_by_hand(self, *names):
        self.shell.edit(
            "conf/study/main.yaml", "  v1: v1\n", "".join(f"  {n}: {n}\n" for n in ("v1", *names))
        )

    def decide(self, reason, release, cases=None):
        return leadline.decide_references(
            cases, f"release={release}", reason=reason, why="x", project=self.folder
        )

    def moves(self):
        found = leadline.list_references(project=self.folder)
        return [(each.case, each.release, each.before, each.after, each.decision) for each in found]

    def study(self, release):
        from leadline.core.storage.project import Project
        from leadline.operations.config.selection import open_study

        return open_study(Project.find(self.folder), Request.parse([f"release={release}"]))

    def marks(self, release):
        return {case.id: case.reference for case in self.study(release).checked_cases}

    def change(self, before="release=v1", after="release=v2", *words):
        (pair,) = leadline.compare(before, after, *words, project=self.folder).pairs
        found = pair.scores["correct"]
        return found.before, found.after, found.verdict

    def history(self, *words):
        return [(each.version, each.value) for each in leadline.history(*words, project=self.folder).points]


@pytest.fixture
def team(tmp_path):
    return ReleasesLab(tmp_path / "team")
