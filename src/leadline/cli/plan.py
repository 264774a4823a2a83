"""`leadline plan`."""

import click

from leadline.cli import options


@click.command("plan")
@options.multirun
@options.as_json
@options.overrides
def command(multirun: bool, as_json: bool, overrides: tuple[str, ...]) -> None:
    """Show what would be reused, rescored and run, and the likely cost.

    It takes the overrides of `leadline run`, and spends nothing.
    """
    from leadline.cli.printing import print_json, print_table
    from leadline.core.findings import Table
    from leadline.core.running.budget import lifetime_spend
    from leadline.core.storage.project import Project
    from leadline.operations.config.overrides import take_budget, without
    from leadline.operations.config.selection import select_all
    from leadline.operations.launching import Sweep
    from leadline.operations.plan import plan_cells
    from leadline.report.tables import dollars

    project = Project.find()
    words = take_budget(overrides)[1]
    if multirun:
        words = Sweep.read(project, words, multirun=True).words
    selections = select_all(project, words, multirun=True, running=True)
    if any(each.options.shards > 1 for each in selections):  # Each would count its cells again.
        selections = select_all(project, without(words, "shard", "shards"), multirun=True, running=True)
    plans = plan_cells(selections)
    cells = [
        {
            **plan.cell.labels,
            **plan.cell.factors,
            **{
                name: getattr(plan, name) for name in ("reused", "rescored", "run", "likely_usd", "limit_usd")
            },
            "why": dict(plan.reasons),
        }
        for plan in plans
    ]
    totals = {name: sum(getattr(plan, name) for plan in plans) for name in ("reused", "rescored", "run")}
    known = all(plan.likely_usd is not None for plan in plans)
    likely_usd = sum(plan.likely_usd or 0 for plan in plans) if known else None
    limit_usd = sum(plan.limit_usd for plan in plans)
    spent = lifetime_spend(project.store.ledgers)
    if as_json:
        past = {"spent_usd": spent.usd, "unsettled_calls": spent.unsettled_calls}
        print_json({**totals, "likely_usd": likely_usd, "limit_usd": limit_usd, **past, "cells": cells})
        return
    factors = list(dict.fromkeys(name for plan in plans for name in plan.cell.factors))
    columns = ["study", "model", "effort", "condition", *factors]
    columns += ["reused", "rescored", "run", "likely cost", "why"]
    rows = [
        [
            *plan.cell.labels.values(),
            *(plan.cell.factors.get(name, "") for name in factors),
            *(plan.reused, plan.rescored, plan.run),
            "unknown" if plan.likely_usd is None else dollars(plan.likely_usd),
            "; ".join(f"{count}: {reason}" for reason, count in plan.reasons.items()),
        ]
        for plan in plans
    ]
    print_table(Table("Plan", columns, rows))  # type: ignore[arg-type]
    click.echo("\n{reused} reused, {rescored} rescored, {run} to run.".format(**totals))
    if limit_usd:
        likely = "unknown until a trial of each cell is stored" if likely_usd is None else dollars(likely_usd)
        click.echo(f"Likely cost: {likely}. The trials' own limits add up to {dollars(limit_usd)}.")
    if spent.usd or spent.unsettled_calls:
        click.echo(
            f"Spent in this project so far: {dollars(spent.usd)}, with {spent.unsettled_calls} calls "
            "unsettled."
        )
