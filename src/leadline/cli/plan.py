"""`leadline plan`."""

import click

import leadline
from leadline.cli import options
from leadline.cli.printing import print_json, print_table, print_text


@click.command("plan")
@options.multirun
@options.as_json
@options.overrides
def command(multirun: bool, as_json: bool, overrides: tuple[str, ...]) -> None:
    """Show what would be reused, rescored and run, and the likely cost.

    It takes the overrides of `leadline run`, and spends nothing.
    """
    plan = leadline.plan(*overrides, multirun=multirun)
    if as_json:
        print_json(plan.to_json())
        return
    from leadline.core.findings import Table
    from leadline.report.tables import dollars

    factors = list(dict.fromkeys(name for each in plan.cells for name in each.cell.factors))
    columns = ["study", "model", "effort", "condition", *factors]
    columns += ["reused", "rescored", "run", "likely cost", "why"]
    rows: list[list[str | int]] = [
        [
            *each.cell.labels.values(),
            *(each.cell.factors.get(name, "") for name in factors),
            *(each.reused, each.rescored, each.run),
            "unknown" if each.likely_usd is None else dollars(each.likely_usd),
            "; ".join(f"{count}: {reason}" for reason, count in each.reasons.items()),
        ]
        for each in plan.cells
    ]
    print_table(Table("Plan", columns, rows))
    click.echo(f"\n{plan.reused} reused, {plan.rescored} rescored, {plan.run} to run.")
    if changes := dict.fromkeys(change for each in plan.cells for change in each.changes):
        print_text(f"Changed since the stored trials: {'; '.join(changes)}.")
    if plan.replay_whole or plan.replay_partly:
        click.echo(
            f"{plan.replay_whole} replay whole, and {plan.replay_partly} up to an output that differs."
        )
    if gains := [each.smallest_gain for each in plan.cells if each.smallest_gain]:
        points = f"{100 * min(gains):.0f} points"
        click.echo(f"The smallest gain that these cases would find four times in five is about {points}.")
    if plan.limit_usd:
        unknown = "unknown until a trial of each cell is stored"
        likely = unknown if plan.likely_usd is None else dollars(plan.likely_usd)
        click.echo(f"Likely cost: {likely}. The trials' own limits add up to {dollars(plan.limit_usd)}.")
    if plan.spent_usd or plan.unsettled_calls:
        spent = dollars(plan.spent_usd)
        click.echo(f"Spent in this project so far: {spent}, with {plan.unsettled_calls} calls unsettled.")
