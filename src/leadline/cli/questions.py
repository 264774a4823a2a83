"""The commands for writing questions: questions and sql."""

import os
import shlex
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

import leadline
from leadline.cli import exit_unless, options
from leadline.cli.coverage import coverage_command
from leadline.cli.printing import print_json, print_table, print_text
from leadline.core.phrases import counted

if TYPE_CHECKING:
    from leadline.operations.model_drafts import ModelWork
    from leadline.studies.readiness.accepting import AcceptedDrafts

hold_out = click.option(
    "--hold-out", type=float, default=0, metavar="SHARE", help="Hold out this share, such as 0.2, by group."
)
seed = click.option("--seed", type=int, default=0, help="The same seed gives the same choice.")


@click.group("questions", cls=options.ListsByDefault)
def questions_command() -> None:
    """List a study's questions, draft new ones, or accept drafts."""


questions_command.add_command(coverage_command)


@questions_command.command("list")
@options.held_out
@options.as_json
@options.overrides
def list_questions(held_out: bool, as_json: bool, overrides: tuple[str, ...]) -> None:
    """Show each question beside its reference, its doubts and who checked it. The default."""
    from leadline.core.findings import Table
    from leadline.report.tables import brief

    questions = leadline.list_questions(*overrides, held_out=held_out)
    if as_json:
        print_json(list(map(asdict, questions)))
        return
    rows = [
        [
            *(each.id, each.text),
            "none" if each.reference is None else f"{brief(each.reference)} {each.unit or ''}".strip(),
            each.tolerance if each.kind == "number" else "",
            *(each.origin, ", ".join(each.checked_by) or "nobody"),
        ]
        for each in questions
    ]
    doubts = {each.id: "; ".join(each.doubts) for each in questions if each.doubts}
    caption = f"{counted(len(rows), 'question')}, of which {len(doubts) or 'none'} in doubt."
    print_table(Table(caption, ["id", "question", "reference", "within", "origin", "checked by"], rows))
    _print_causes("\nDoubts:", doubts)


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
    """Write checked questions about the data to drafts/STUDY.yml, for a person to read and accept.

    It is offline and free. With model=NAME max_usd=N, that model explores the release and writes them.
    """
    from leadline.cli.progress import progress_display

    done = leadline.draft_questions(
        *overrides,
        count=count,
        seed=seed,
        accept=accept,
        hold_out=hold_out,
        file_format=file_format,
        display=progress_display,
    )
    held_out = done.acceptance.held_out if done.acceptance else []
    flagged = {each.id: "; ".join(each.flags) for each in done.drafts if each.flags}
    drafted, file = len(done.drafts) + len(held_out), os.path.relpath(done.file)
    if as_json:
        acceptance = done.acceptance and _as_json(done.acceptance)
        drafts = [each.entry for each in done.drafts]
        work = asdict(done.by_model) if done.by_model else {}
        print_json(
            {"drafted": drafted, "drafts": drafts, "file": str(done.file), "acceptance": acceptance, **work}
        )
    else:
        is_short = drafted < count and not done.by_model
        print_text(f"Drafted {counted(drafted, 'question')}.{' No more could be drafted.' * is_short}")
        if done.by_model:
            _print_model_work(done.by_model)
        _print_causes(f"Flagged in {file}, and accepted only by id:", flagged)
        if done.acceptance:
            _print_acceptance(done.acceptance)
        elif drafted:
            accepting = " ".join(
                ["leadline questions accept", *(o for o in overrides if o.startswith("study="))]
            )
            print_text(f"Read them in {file}, and mend or delete any. Then run `{accepting}`.")
    exit_unless(drafted and not (done.by_model and done.by_model.missing))


def _print_model_work(work: "ModelWork") -> None:
    from leadline.report.tables import dollars

    if work.unread:
        print_text("\n  ".join(["Not all of the model's reply could be read. It is stored:", *work.unread]))
    cut_off = f"The cap or an error cut off {counted(work.missing, 'trial')}. Run it again to go on."
    further = cut_off if work.missing else "For further drafts, give another --seed."
    print_text(f"Spent {dollars(work.spent_usd)}. {further}")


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


@questions_command.command("packet")
@options.held_out
@options.as_json
@click.argument("words", nargs=-1, metavar="[SHEET.csv] [overrides]")
def packet(held_out: bool, as_json: bool, words: tuple[str, ...]) -> None:
    """Write the questions' wording alone, for a second author or a human baseline. `import` takes it back."""
    named, overrides = options.split_words(words)
    if len(named) > 1:
        raise click.UsageError("Name one file. To choose questions, give cases=[R1,R2].")
    sheet = named[0] if named else "packet.csv"
    done = leadline.write_question_packet(sheet, *overrides, held_out=held_out)
    if as_json:
        print_json(asdict(done))
        return
    print_text(
        f"Wrote {counted(len(done.questions), 'question')} to {sheet}. Whoever fills it in writes their "
        "name under `person`, and for each question an `answer`, or code under `sql` or `python`, or NOT "
        "AVAILABLE."
    )
    chosen = dict.fromkeys([f"study={done.study}", *overrides])
    print_text(f"Then run: {shlex.join(['leadline', 'import', sheet, *chosen, 'condition=release'])}")


def _as_json(done: "AcceptedDrafts") -> dict[str, object]:
    return asdict(done) | {"file": str(done.file)}


def _print_acceptance(done: "AcceptedDrafts") -> None:
    held_out = f", and held out {len(done.held_out)} of them" if done.held_out else ""
    commit = f" Commit {os.path.relpath(done.file.parent)}." if done.accepted else ""
    print_text(f"Accepted {counted(len(done.accepted), 'question')}{held_out}.{commit}")
    _print_causes("These are flagged, and wait until you name them:", done.flagged)
    _print_causes("These fail a check, and wait until you mend them:", done.failed)


def _print_causes(heading: str, causes: dict[str, str]) -> None:
    if causes:
        print_text("\n".join([heading, *(f"  {case}: {cause}" for case, cause in causes.items())]))


@click.command("sql")
@options.as_json
@click.argument("query")
@options.overrides
def sql_command(as_json: bool, query: str, overrides: tuple[str, ...]) -> None:
    """Run a query on the release under test, or on release=NAME, as the agent's tool would. It prints CSV."""
    output = leadline.run_sql(query, *overrides)
    if as_json:
        print_json({key: value for key, value in asdict(output).items() if key != "text"})
    else:
        print_text(output.text.removesuffix("\n"))
