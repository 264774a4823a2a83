"""`leadline review`."""

from dataclasses import asdict

import click

import leadline
from leadline.cli import exit_unless, options
from leadline.cli.printing import print_json, print_table, print_text


@click.group("review", cls=options.ListsByDefault)
def command() -> None:
    """List the marks that deserve a second look, or rule on them."""


@command.command("list")
@click.option("--all", "every", is_flag=True, help="List every distinct answer, not only the doubtful ones.")
@click.option("--ask", is_flag=True, help="Ask for a ruling on each, one by one.")
@options.held_out
@options.as_json
@options.overrides
def list_answers(every: bool, ask: bool, held_out: bool, as_json: bool, overrides: tuple[str, ...]) -> None:
    """List doubtful marks, near misses, constant factors, and what most or all trials got wrong."""
    from leadline.core.findings import Table
    from leadline.report.tables import brief

    answers = [
        each for each in leadline.review(*overrides, held_out=held_out) if every or each.doubt or each.ruling
    ]
    if as_json:
        print_json(list(map(asdict, answers)))
        return
    rows = [
        {
            "id": each.id,
            "case": each.case,
            "answer": brief(each.answer),
            "reference": str(each.reference)[:40],
            "mark": "doubtful" if each.doubtful else "right" if each.correct else "wrong",
            "trials": str(each.trials),
            "doubt": ": ".join(filter(None, [each.doubt, each.detail])),
            "ruling": each.ruling and f"{each.ruled_by}: {each.ruling}",
        }
        for each in answers
    ]
    print_table(Table.of("Marks to look at", rows) if rows else Table("No mark is in doubt.", [], []))
    if all_wrong := ", ".join(dict.fromkeys(each.case for each in answers if each.all_wrong)):
        print_text(f"\nEvery trial got {all_wrong} wrong. Check the wording and the reference.")
    for each in (each for each in answers if ask and each.ruled_by != "person"):
        print_text(f"\n{each.case}: {each.answer}\nReference: {each.reference}")
        choice = click.prompt("Is it", type=click.Choice(["right", "wrong", "skip"]), default="skip")
        if choice != "skip":
            leadline.rule([each.id], *overrides, correct=choice == "right", why=click.prompt("Why"))
    if rows and not ask:
        print_text(f"\nTo rule: leadline review rule ID... --as right|wrong --why TEXT {' '.join(overrides)}")


@command.command("rule")
@click.option("--as", "mark", type=click.Choice(["right", "wrong"]), required=True)
@click.option("--why", required=True, help="A few words for whoever reads the file later.")
@click.argument("words", nargs=-1, metavar="ID... [overrides]")
def rule(mark: str, why: str, words: tuple[str, ...]) -> None:
    """Record a ruling on these answers. It holds for every trial that gave them, and buys nothing."""
    ids, overrides = options.split_words(words)
    path = leadline.rule(ids, *overrides, correct=mark == "right", why=why)
    print_text(f"Ruled {', '.join(ids)} {mark}. Commit {path}.")


@command.command("suggest")
@options.as_json
@options.overrides
def suggest(as_json: bool, overrides: tuple[str, ...]) -> None:
    """Have a model rule on the doubtful marks: model=NAME max_usd=N.

    Its rulings count, are labelled as that model's, and yield to a person's.
    """
    from leadline.cli.progress import progress_display
    from leadline.report.tables import dollars

    done = leadline.suggest_rulings(*overrides, display=progress_display)
    if as_json:
        print_json(asdict(done) | {"path": done.path and str(done.path)})
    else:
        parts = [
            f"Doubtful answers that {done.model} ruled on: {done.right} right and {done.wrong} wrong.",
            f"Still doubtful, as its reply was unclear: {done.unclear}." if done.unclear else "",
            f"Not judged, through the cap or an error: {done.missing}. Run it again." if done.missing else "",
            f"Spent {dollars(done.spent_usd)}.",
            f"Commit {done.path}." if done.path else "",
        ]
        print_text("\n".join(filter(None, parts)))
    exit_unless(not done.missing)
