"""`leadline references`."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

import leadline
from leadline.cli import options
from leadline.cli.printing import print_json, print_table, print_text

if TYPE_CHECKING:
    from leadline.results.explain.explanations import ReferenceMove


@click.group("references", cls=options.ListsByDefault)
def command() -> None:
    """List the references that differ between releases, or decide why they moved."""


@command.command("list")
@options.held_out
@options.as_json
@options.overrides
def list_moves(held_out: bool, as_json: bool, overrides: tuple[str, ...]) -> None:
    """List each reference that differs between releases, with its causes and its decision. The default."""
    moves = leadline.list_references(*overrides, held_out=held_out)
    if as_json:
        print_json(list(map(asdict, moves)))
    else:
        print_moves(moves, overrides)


@command.command("decide")
@click.option("--as", "reason", type=click.Choice(["corrected", "grown", "defect"]), required=True)
@click.option("--why", required=True, help="A few words for whoever reads the file later.")
@click.option("--all", "every", is_flag=True, help="Take every case that is undecided on the release.")
@options.as_json
@click.argument("words", nargs=-1, metavar="CASE... [release=NAME]")
def decide(reason: Any, why: str, every: bool, as_json: bool, words: tuple[str, ...]) -> None:
    """Record why a release moved these references, in place of any earlier decision. It buys nothing.

    \b
    corrected  The earlier data was wrong. All releases are held to the new value.
    grown      Both were true in their time. Each release is held to its own.
    defect     This release is wrong. It is held to the earlier value.
    """
    cases, overrides = options.split_words(words)
    if every == bool(cases):
        raise click.UsageError("Name the cases, or give --all.")
    decided, path = leadline.decide_references(cases or None, *overrides, reason=reason, why=why)
    if as_json:
        print_json({"cases": decided, "decision": reason, "file": str(path)})
    else:
        print_text(f"Recorded {', '.join(decided)} as {reason}. Commit {path}.")


def print_moves(moves: Sequence["ReferenceMove"], overrides: Sequence[str]) -> None:
    from leadline.results.explain.explanations import moves_table

    print_table(moves_table(moves))
    study = "".join(f" {word}" for word in overrides if word.startswith("study="))
    for release in dict.fromkeys(each.release for each in moves if each.is_undecided):
        words = f"CASE... --as corrected|grown|defect --why TEXT release={release}{study}"
        print_text(f"\nSay why they moved: leadline references decide {words}")
