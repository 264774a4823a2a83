"""Asks git about a project."""

import subprocess
from pathlib import Path


def git(folder: Path, *arguments: str, stdin: str = "") -> subprocess.CompletedProcess[bytes]:
    """Run git in a folder. Where git is not installed, it fails with the status that a shell would give."""
    try:
        return subprocess.run(["git", *arguments], cwd=folder, input=stdin.encode(), capture_output=True)
    except FileNotFoundError:
        return subprocess.CompletedProcess(arguments, 127, b"", b"git is not installed")


def git_text(folder: Path, *arguments: str) -> str | None:
    """What git prints, or None if it fails."""
    done = git(folder, *arguments)
    return None if done.returncode else done.stdout.decode(errors="replace").strip()


def git_revision(folder: Path) -> str:
    """The commit that is checked out, with `+dirty` if files differ from it; or `unknown`."""
    commit = git_text(folder, "rev-parse", "HEAD")
    dirty = commit and git_text(folder, "--no-optional-locks", "status", "--porcelain")
    return f"{commit}+dirty" if dirty else commit or "unknown"
