"""The commands and flags that a version offers."""

from pathlib import Path

import click


def command_lines(command, path="leadline"):
    """Each command and each of its flags, such as `leadline run --json`."""
    yield path
    for each in command.params:
        if isinstance(each, click.Option):
            yield from (f"{path} {flag}" for flag in each.opts)
        elif isinstance(each.type, click.Choice):
            yield from (f"{path} {choice}" for choice in each.type.choices)
    if isinstance(command, click.Group):
        for name in command.list_commands(None):
            yield from command_lines(command.get_command(None, name), f"{path} {name}")


def add_lines(name, lines):
    path = Path(__file__).with_name(name)
    earlier = path.read_text().splitlines() if path.exists() else []
    path.write_text("".join(f"{line}\n" for line in sorted({*earlier, *lines})))
