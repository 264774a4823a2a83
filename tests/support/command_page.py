"""Writes docs/commands.md from the commands themselves: python -m tests.support.command_page"""

import click

from leadline.cli import main
from tests.support.needs import REPOSITORY

PAGE = REPOSITORY / "docs" / "commands.md"
START = """# Commands

Flags belong to the command, and `key=value` words are [overrides](configuration.md). `--json` prints JSON
alone on standard output. The exit status is 0 when all went well, 1 for a bad result, such as a failed gate,
and 2 for bad input. `leadline COMMAND --help` describes each flag.

| `leadline` | Does | Flags |
|---|---|---|
"""


def rows(command, words=()):
    context = click.Context(command)
    if isinstance(command, click.Group) and words != ("stage",):
        for name in command.list_commands(context):
            yield from rows(command.get_command(context, name), (*words, name))
        return
    flags = [f"`{each.opts[-1]}`" for each in command.params if isinstance(each, click.Option)]
    yield f"| `{' '.join(words)}` | {command.get_short_help_str(200).rstrip('.')} | {' '.join(flags)} |\n"


def text():
    return START + "".join(rows(main))


if __name__ == "__main__":
    PAGE.write_text(text())
