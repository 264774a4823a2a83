"""The commands for writing questions: questions and sql."""

import os
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

import leadline
from leadline.cli import exit_unless, options
from leadline.cli.printing import print_json, print_text
from leadline.core.phrases import counted

if TYPE_CHECKING:
    from leadline.studies.readiness.accepting import Acceptance

hold_out = click.option(
    "--hold-out", type=float, default=0, metavar="SHARE", help="Hold out this share, such as 0.2, by group."
)
seed = click.option("--seed", type=int, default=0, help="The same seed gives the same choice.")


@click.group("questions", cls=options.ListsByDefault)
def questions_command() -> None:
    """List a study's questions, draft new ones, or accept drafts."""


@questions_command.command("draft")
@click.option("--count", type=int, default=50, show_default=True, help="How many to draft.")
@seed
@click.option("--accept", is_flag=True, help="Also take the new drafts that have no flag into the study.")
@hold_out
@click.option(
    "--format", "file_format", type=click.Choice(["yml", "csv", "xlsx"]), help="Of the drafts' file."
)
@options.as_json
@options.overrides
def draft(
    count: int,
    seed: int,
    accept: bool,
    hold_out: float,
    file_format: str | None,
    as_json: bool,
    overrides: tuple[str, ...],
) -> None:
    """Write checked questions about the data to drafts/STUDY.yml, for a person to read and accept."""
    done = leadline.draft_questions(
        *overrides, count=count, seed=seed, accept=accept, hold_out=hold_out, file_format=file_format
    )
    held_out = done.acceptance.held_out if done.acceptance else []
    flagged = {each.id: "; ".join(each.flags) for each in done.drafts if each.flags}
    drafted, file = len(done.drafts) + len(held_out), os.path.relpath(done.file)
    if as_json:
        acceptance = done.acceptance and _as_json(done.acceptance)
        drafts = [each.entry for each in done.drafts]
        print_json({"drafted": drafted, "drafts": drafts, "file": str(done.file), "acceptance": acceptance})
    else:
        is_short = drafted - len(flagged) < count
        print_text(f"Drafted {counted(drafted, 'question')}.{' No more could be drafted.' * is_short}")
        _print_waiting(f"Flagged in {file}, and accepted only by id:", flagged)
        if done.acceptance:
            _print_acceptance(done.acceptance)
        elif drafted:
            accepting = " ".join(
                ["leadline questions accept", *(o for o in overrides if o.startswith("study="))]
            )
            print_text(f"Read them in {file}, and mend or delete any. Then run `{accepting}`.")
    exit_unless(drafted)


@questions_command.command("accept")
@hold_out
@seed
@options.as_json
@click.argument("words", nargs=-1, metavar="[ID...] [overrides]")
def accept(hold_out: float, seed: int, as_json: bool, words: tuple[str, ...]) -> None:
    """Check drafts again, and take them into the study: those named, or else all that have no flag."""
    ids, overrides = options.split_words(words)
    done = leadline.accept_questions(ids or None, *overrides, hold_out=hold_out, seed=seed)
    if as_json:
        print_json(_as_json(done))
    else:
        _print_acceptance(done)
    exit_unless(not done.failed)


def _as_json(done: "Acceptance") -> dict[str, object]:
    return asdict(done) | {"file": str(done.file)}


def _print_acceptance(done: "Acceptance") -> None:
    held_out = f", and held out {len(done.held_out)} of them" if done.held_out else ""
    commit = f" Commit {os.path.relpath(done.file.parent)}." if done.accepted else ""
    print_text(f"Accepted {counted(len(done.accepted), 'question')}{held_out}.{commit}")
    _print_waiting("These are flagged, and wait until you name them:", done.flagged)
    _print_waiting("These fail a check, and wait until you mend them:", done.failed)


def _print_waiting(heading: str, causes: dict[str, str]) -> None:
    if causes:
        print_text("\n".join([heading, *(f"  {case}: {cause}" for case, cause in causes.items())]))
