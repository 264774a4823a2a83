"""`leadline gate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from leadline.cli import BAD_RESULT, options

if TYPE_CHECKING:
    from leadline.operations.gate import Gate


@click.command("gate")
@click.option("--accept", is_flag=True, help="Make this run the baseline, and suggest a commit message.")
@click.option("--stochastic", is_flag=True, help="Fail only on a paired regression beyond noise.")
@click.option("--alpha", type=float, help="The chance of a false alarm under --stochastic.  [default: 0.05]")
@click.option("--higher", multiple=True, metavar="SCORE", help="A score to test, for which higher is better.")
@click.option("--lower", multiple=True, metavar="SCORE", help="A score to test, for which lower is better.")
@click.option("--tolerance", type=float, help="The relative difference that counts as none.  [default: 1e-9]")
@click.option(
    "--baseline", type=click.Path(dir_okay=False, path_type=Path), help="[default: gold/STUDY/baseline.json]"
)
@options.as_json
@options.overrides
def command(
    accept: bool,
    higher: tuple[str, ...],
    lower: tuple[str, ...],
    baseline: Path | None,
    as_json: bool,
    overrides: tuple[str, ...],
    **settings: Any,
) -> None:
    """Run a study's missing trials, and hold every score to the accepted baseline.

    Any difference fails, better or worse. The output is Markdown, for a pull request. In place of overrides,
    give an Inspect log, or a folder to take its newest.
    """
    from dataclasses import asdict

    from leadline.cli.printing import harmless, print_json
    from leadline.comparison.gate.noise import Better
    from leadline.comparison.gate.verdicts import Rules
    from leadline.comparison.gate.wording import verdict_markdown
    from leadline.operations.gate import Gate

    given = {name: value for name, value in settings.items() if value is not None}
    better: dict[str, Better] = {name: "lower" if name in lower else "higher" for name in (*higher, *lower)}
    rules = Rules(better=better, **given)
    gate = Gate(overrides, baseline)
    if accept:
        _accept(gate, as_json)
        return
    verdict = gate.check(rules)
    if as_json:
        print_json(asdict(verdict))
    else:
        click.echo(harmless(verdict_markdown(verdict)))
    if not verdict.passed:
        raise click.exceptions.Exit(BAD_RESULT)


def _accept(gate: "Gate", as_json: bool) -> None:
    from leadline.cli.printing import harmless, print_json
    from leadline.comparison.gate.wording import commit_message

    verdict = gate.accept()
    current = verdict and verdict.passed and not verdict.changed_agents
    message = None if current else commit_message(gate.study, verdict)
    if as_json:
        print_json({"baseline": str(gate.path), "commit_message": message})
    elif message:
        click.echo(harmless(f"Wrote {gate.path}. Commit it on its own, with a message such as:\n\n{message}"))
    else:
        click.echo(f"{gate.path} already holds this run.")
