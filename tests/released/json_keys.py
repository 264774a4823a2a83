"""Lists the keys that each command prints with --json, on a copy of the released project.

    python -m tests.released.json_keys

Run it on each release. It adds to json_keys.txt, and drops no line.
"""

import contextlib
import json
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

from click.testing import CliRunner

from leadline.cli import main
from tests.released.interface import add_lines

PAID = "model=scripted tracking=off"
FREE = "model=decline condition=closed cases=null"
FILES = {
    "gold.csv": "site,depth\na,1\nb,2\n",
    "mine.csv": "site,depth\na,100\nb,200\nc,300\n",
    "mapping.json": '{"index": 1, "dataset_identifier": "one", "harmonization_mappings": {}}',
    "answers.csv": "model,condition,id,answer\nperson,release,R1,3\n",
}
COMMANDS = [
    f"plan {PAID}",
    f"run {PAID}",
    f"results {PAID}",
    *(f"report study={study} {PAID}" for study in ("climate", "soil", "beam", "standards")),
    "compare model=scripted model=own-class",
    f"gate --accept {FREE}",
    f"gate {FREE} release=v1",
    f"gate --stochastic {FREE}",
    f"doctor study=climate {PAID}",
    "prepare study=beam",
    f"export archive --out archive {PAID}",
    f"export inspect {PAID}",
    "import answers.csv study=climate tracking=off",
    "diff table gold.csv mine.csv --key site",
    "diff mapping mapping.json mapping.json",
    "show TRIAL",
]


def key_paths(value, path=""):
    """Such as `.cells[].scores.correct.low`."""
    if isinstance(value, list):
        return {found for each in value for found in key_paths(each, f"{path}[]")}
    if isinstance(value, dict):
        return {found for key, each in value.items() for found in key_paths(each, f"{path}.{key}")} | {path}
    return {path}


def printed_keys(folder):
    """Lines of a command and one of its keys. With no max_usd, nothing can be bought."""
    shutil.copytree(Path(__file__).with_name("project"), folder)
    for name, text in FILES.items():
        (folder / name).write_text(text)
    printed = {}
    with contextlib.chdir(folder), mock.patch("sys.path", list(sys.path)):
        for command in COMMANDS:
            words = command.split()
            if "TRIAL" in words:
                words[-1] = printed[f"results {PAID}"][0]["trial"]
            done = CliRunner().invoke(main, [*words, "--json"], catch_exceptions=False)
            assert done.stdout, done.stderr
            printed[command] = json.loads(done.stdout)
    return {f"{command}: {key}" for command, value in printed.items() for key in key_paths(value) if key}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        add_lines("json_keys.txt", printed_keys(Path(scratch, "project")))
