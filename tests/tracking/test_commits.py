"""A project keeps its own past wherever it is moved or merged, and takes no other's."""

import shutil

import pytest

from leadline.core.disk.files import write_texts
from leadline.core.git import git, git_text
from leadline.tracking.commits import Commits

SHEET = "data/scores/main.json"


def run(folder, *commands):
    for command in commands:
        done = git(folder, "-c", "user.name=A", "-c", "user.email=a@example.org", *command.split())
        assert not done.returncode, done.stderr


def score(folder, text):
    write_texts(folder, {SHEET: text})
    run(folder, "add -A", f"commit -m {text}")


def sheets(folder, among="HEAD"):
    commits = Commits(folder, among)
    return sorted({text for _, text in commits.texts(commits.changes(SHEET), SHEET)})


@pytest.fixture(params=["own id", "no id"])
def project(request, tmp_path):
    """Makes a project that was scored twice, in a repository that is new unless it exists."""

    def make(name, repository, folder=""):
        root = tmp_path / repository / folder
        files = {"conf/config.yaml": "the same everywhere", "gold/main/questions.yml": name}
        write_texts(root, files | ({"conf/project-id": name} if request.param == "own id" else {}))
        run(tmp_path / repository, "init -b main")
        score(root, f"{name}1"), score(root, f"{name}2")
        return root

    return make


def move(root, folder):
    (root / folder).mkdir()
    run(root, f"mv conf gold data {folder}")


def merge_as_subtree(host, guest):
    run(host, f"fetch {guest} main", "merge -s ours --no-commit --allow-unrelated-histories FETCH_HEAD")
    run(host, "read-tree --prefix=evals/ -u FETCH_HEAD", "commit -m merge")


def move_and_merge(host, guest):
    move(guest, "evals")
    run(guest, "commit -m move")
    run(host, f"fetch {guest} main", "merge --no-edit --allow-unrelated-histories FETCH_HEAD")


@pytest.mark.parametrize("host_folder", ["", "other"])
@pytest.mark.parametrize("merge", [merge_as_subtree, move_and_merge])
def test_merged_projects_each_keep_their_own_sheets(project, tmp_path, merge, host_folder):
    other, guest, host = project("b", "host", host_folder), project("a", "guest"), tmp_path / "host"
    old = git_text(guest, "rev-parse", "HEAD~1")
    merge(host, guest)
    score(host / "evals", "a3")
    assert sheets(host / "evals") == sheets(host / "evals", "--all") == ["a1", "a2", "a3"]
    assert sheets(other) == sheets(other, "--all") == ["b1", "b2"]
    assert Commits(host / "evals", old).text(old, SHEET) == "a1"
    assert Commits(other, old).text(old, SHEET) is None


def test_a_move_is_followed_once_staged_and_its_old_folder_may_get_a_new_project(project):
    root = project("a", "lab")
    move(root, "evals")
    assert sheets(root / "evals") == ["a1", "a2"]
    run(root, "commit -m move")
    project("b", "lab")
    assert (sheets(root / "evals"), sheets(root)) == (["a1", "a2"], ["b1", "b2"])


def test_a_copy_does_not_inherit_the_past(project):
    first = project("a", "lab", "first")
    second = shutil.copytree(first, first.with_name("second"))
    score(second, "b1"), score(first, "a3")
    assert (sheets(first), sheets(second)) == (["a1", "a2", "a3"], ["b1"])


def test_a_project_that_was_deleted_and_brought_back_keeps_its_past(project):
    root = project("a", "lab")
    run(root, "rm -r conf gold data", "commit -m gone", "revert --no-edit HEAD")
    assert sheets(root) == ["a1", "a2"]


def test_other_branches_are_followed_through_their_own_moves(project):
    root = project("a", "lab")
    run(root, "checkout -b side")
    move(root, "evals")
    score(root / "evals", "a3")
    run(root, "checkout main")
    assert (sheets(root), sheets(root, "--all")) == (["a1", "a2"], ["a1", "a2", "a3"])
