"""Commands that add trials to the store, or say what that would cost: plan, run and import."""

from pathlib import Path

import click

import leadline
from leadline.cli import exit_unless, options
from leadline.cli.printing import print_json, print_summary, print_table, print_text


@click.command("plan")
@options.multirun
@options.as_json
@click.option(
    "--aim",
    metavar="AIM",
    help="Show the cheapest ways to find a change: points=10 on these cases, new_points=10 on new ones, "
    "or broken=3 cases.",
)
@options.overrides
def plan_command(multirun: bool, aim: str | None, as_json: bool, overrides: tuple[str, ...]) -> None:
    """Show what would be reused, rescored and run, and the likely cost.

    It takes the overrides of `leadline run`, and spends nothing.
    """
    plan = leadline.plan(*overrides, multirun=multirun, aim=aim)
    if as_json:
        print_json(plan.to_json())
        return
    from leadline.core.findings import Table
    from leadline.report.tables import dollars

    factors = list(dict.fromkeys(name for each in plan.cells for name in each.cell.factors))
    named_by = ["study", "model", "effort", "condition", *factors]
    names = [
        [*each.cell.labels.values(), *(each.cell.factors.get(name, "") for name in factors)]
        for each in plan.cells
    ]
    columns = [*named_by, "reused", "rescored", "run", "likely cost", "why"]
    rows: list[list[str | int]] = [
        [
            *labels,
            *(each.reused, each.rescored, each.run),
            "unknown" if each.likely_usd is None else dollars(each.likely_usd),
            "; ".join(f"{count}: {reason}" for reason, count in each.reasons.items()),
        ]
        for each, labels in zip(plan.cells, names, strict=True)
    ]
    print_table(Table("Plan", columns, rows))
    click.echo(f"\n{plan.reused} reused, {plan.rescored} rescored, {plan.run} to run.")
    if changes := dict.fromkeys(change for each in plan.cells for change in each.changes):
        print_text(f"Changed since the stored trials: {'; '.join(changes)}.")
    if plan.replay_whole or plan.replay_partly:
        click.echo(
            f"{plan.replay_whole} replay whole, and {plan.replay_partly} up to an output that differs."
        )
    gains = {
        "these": [each.smallest_gain for each in plan.cells if each.smallest_gain],
        "new": [each.smallest_gain_new_cases for each in plan.cells if each.smallest_gain_new_cases],
    }
    if found := [f"{100 * max(own):.0f} points on {which} cases" for which, own in gains.items() if own]:
        click.echo(
            f"The smallest gain that would be found four times in five is about {', and '.join(found)}."
        )
    if plan.limit_usd:
        unknown = "unknown until a trial of each cell is stored"
        likely = unknown if plan.likely_usd is None else dollars(plan.likely_usd)
        click.echo(f"Likely cost: {likely}. The trials' own limits add up to {dollars(plan.limit_usd)}.")
    if plan.spent_usd or plan.unsettled_calls:
        spent = dollars(plan.spent_usd)
        click.echo(f"Spent in this project so far: {spent}, with {plan.unsettled_calls} calls unsettled.")
    if aim:
        rows = []
        for each, labels in zip(plan.cells, names, strict=True):
            for way in each.ways:
                cost = "unknown" if way.likely_usd is None else dollars(way.likely_usd)
                rows.append([*labels, way.name, way.cases, way.repeats, way.trials, cost])
            if not each.ways:
                rows.append([*labels, "out of reach", "", "", "", ""])
        click.echo(
            f"\nTo find {aim} four times in five, cheapest first. Trials and costs are for both sides."
        )
        print_table(Table("Ways", [*named_by, "way", "cases", "repeats", "trials", "likely cost"], rows))


@click.command("run")
@options.multirun
@options.as_json
@options.overrides
def run_command(multirun: bool, as_json: bool, overrides: tuple[str, ...]) -> None:
    """Run missing trials, score them, and log them to MLflow.

    \b
    Every override is optional:
      study=climate model=sonnet-5-5 effort=low condition=release release=v2
      cases=[R1,A2] tier=retrieval tag=joins held_out=false
      repeats=3 max_usd=5 concurrency=16 tracking=off sandbox=auto
      replay=v1 redo=limit

    Nothing is spent unless max_usd (or LEADLINE_MAX_USD) allows it. It covers the whole sweep.
    """
    from leadline.cli.progress import progress_display

    run = leadline.run(*overrides, multirun=multirun, display=progress_display)
    if as_json:
        print_json(run.to_json())
    else:
        for evaluation in run.evaluations:
            print_summary(evaluation)
    if run.left:
        click.echo(run.left, err=as_json)
    exit_unless(run.ok)


@click.command("confirm")
@options.as_json
@click.option("--max-trials", type=int, help="The most to run now.  [default: 12 a case, and at least 200]")
@click.argument("before", metavar="A")
@click.argument("after", metavar="B")
@options.overrides
def confirm_command(
    as_json: bool, max_trials: int | None, before: str, after: str, overrides: tuple[str, ...]
) -> None:
    """Name the cases that really changed, with fresh trials only where A and B seem to differ.

    \b
    A and B are each `workspace`, or a selection such as release=v1.
    Further overrides, such as model=sonnet-5-5 and max_usd=5, apply to both.
    Exit status 1 means that some case is still unsettled.
    """
    from leadline.cli.progress import progress_display
    from leadline.core.phrases import counted
    from leadline.report.confirmations import confirmation_tables
    from leadline.report.tables import dollars

    found = leadline.confirm(before, after, *overrides, max_trials=max_trials, display=progress_display)
    if as_json:
        print_json(found.to_json())
    else:
        for table in confirmation_tables(found.cells):
            print_table(table)
        ran = f"This ran {counted(found.trials, 'trial')}, for {dollars(found.spent_usd)}."
        print_text("\n".join(["", ran, *found.warnings]))
    exit_unless(found.settled)


@click.command("import")
@options.as_json
@click.option(
    "--questions", type=click.Path(exists=True, path_type=Path), help="Gives a new study their text."
)
@click.argument("runs", type=click.Path(exists=True, path_type=Path))
@click.argument("rest", nargs=-1, metavar="[REFERENCES] study=NAME [OVERRIDES]...")
def import_command(as_json: bool, questions: Path | None, runs: Path, rest: tuple[str, ...]) -> None:
    """Bring in trials that were run elsewhere.

    RUNS is a table of answers, a filled packet of questions, a folder of Claude Code transcripts, an Inspect
    AI log, or a folder of harmonization folds. REFERENCES is a table that a new study needs. model=, effort=
    and condition= name the trials, in place of what RUNS says.
    """
    from leadline.report.numbers import report_json

    has_references = bool(rest) and ("=" not in rest[0] or Path(rest[0]).exists())
    references, overrides = (rest[0], rest[1:]) if has_references else (None, rest)
    evaluation = leadline.import_runs(runs, *overrides, references=references, questions=questions)
    if as_json:
        print_json(report_json(evaluation))
    elif evaluation.results:
        print_summary(evaluation)
    exit_unless(evaluation.complete or not evaluation.results)  # A packet may bring code alone.
