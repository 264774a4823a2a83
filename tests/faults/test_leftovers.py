import subprocess
import sys

from leadline.core.disk.files import replacing
from leadline.core.hashing import hash_folder
from tests.support.paid_project import in_process, store_of

KILLED_WHILE_WRITING = """
import os, sys
from contextlib import ExitStack
from pathlib import Path
from leadline.core.disk.files import replacing
from leadline.sandbox.host_paths import short_folder

with ExitStack() as stack:
    print(short_folder(), flush=True)
    for path in sys.argv[1:]:
        stack.enter_context(replacing(Path(path))).write_text("half")
    os.kill(os.getpid(), 9)
"""


def test_the_next_run_clears_the_scratch_of_the_dead_and_spares_that_of_the_living(project, monkeypatch):
    leadline, store = in_process(project, monkeypatch), store_of(project)
    run = ("run", "model=decline", "condition=closed", "tracking=off")
    leadline(*run)
    trial = store.folder(store.keys()[0]) / "result.jsonl"
    trial.unlink()
    others = ("store/files/ab/x", "store/cells/main/x", "cache/releases/x", "mlflow.db")
    paths = [trial, *(store.root.parent / name for name in others)]
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_WHILE_WRITING, *paths], capture_output=True, text=True
    )
    assert len(list(project.folder.rglob("*.part"))) == 5
    with replacing(store.root / "files" / "ab" / "y") as in_use:
        in_use.write_text("whole")
        assert leadline(*run).exit_code == 0
        assert list(project.folder.rglob("*.part")) == [in_use]
    assert killed.stdout and not (project.folder / killed.stdout.strip()).exists()


def test_a_file_that_is_being_written_is_in_no_key(tmp_path):
    before = hash_folder(tmp_path)
    with replacing(tmp_path / "table.csv") as scratch:
        scratch.write_text("half")
        assert hash_folder(tmp_path) == before
