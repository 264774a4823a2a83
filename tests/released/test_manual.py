"""A program that follows a released manual keeps working: its names, flags and JSON keys are all there."""

import json
import pkgutil
import shutil
from pathlib import Path

import click
import pytest
import yaml

import leadline
from leadline.cli import main
from tests.support.paid_project import in_process
from tests.support.projects import Shell

HERE = Path(__file__).parent
MANUAL = yaml.safe_load((HERE / "manual.yaml").read_text())
FILES = {
    "gold.csv": "site,depth\na,1\nb,2\n",
    "mine.csv": "site,depth\na,100\nb,200\nc,300\n",
    "mapping.json": '{"index": 1, "dataset_identifier": "one", "harmonization_mappings": {}}',
    "answers.csv": "model,condition,id,answer\nperson,release,R1,3\n",
}


def keys_in(value):
    if isinstance(value, dict):
        return {*value, *keys_in(list(value.values()))}
    return set().union(*map(keys_in, value)) if isinstance(value, list) else set()


def test_its_names_and_flags_are_there():
    for name in MANUAL["names"].split():
        assert callable(pkgutil.resolve_name(f"leadline.{name}")), name
    for words, flags in MANUAL["flags"].items():
        command = main
        for word in words.split():
            command = command.get_command(click.Context(command), word)
        assert set(flags) <= {flag for each in command.params for flag in each.opts}, words


@pytest.mark.slow
def test_its_json_keys_are_printed(tmp_path, monkeypatch):
    """With no max_usd, nothing can be bought."""
    folder = shutil.copytree(HERE / "project", tmp_path / "project")
    for name, text in FILES.items():
        (folder / name).write_text(text)
    leadline.upgrade(project=folder)
    trial = leadline.load_results("model=scripted", project=folder).trial[0]
    run, missing = in_process(Shell(folder), monkeypatch), {}
    for command, keys in MANUAL["json"].items():
        done = run(*command.replace("TRIAL", trial).split(), "--json")
        assert done.stdout, done.stderr
        missing[command] = set(keys.split()) - keys_in(json.loads(done.stdout))
    assert {command: keys for command, keys in missing.items() if keys} == {}
