"""A script written against a release keeps working: its commands, flags and JSON keys."""

from pathlib import Path

import pytest

from leadline.cli import main
from tests.released.interface import command_lines
from tests.released.json_keys import printed_keys

HERE = Path(__file__).parent


def test_every_released_command_and_flag_is_there():
    assert set((HERE / "commands.txt").read_text().splitlines()) <= set(command_lines(main))


@pytest.mark.slow
def test_every_released_json_key_is_printed(tmp_path):
    released = set((HERE / "json_keys.txt").read_text().splitlines())
    assert not released - printed_keys(tmp_path / "project")
