"""`leadline gate`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import leadline
from leadline.cli import exit_unless, options
from leadline.cli.printing import json_text, print_json, print_text


@click.command("gate")
@click.option("--accept", is_flag=True, help="Make this run the baseline, and suggest a commit message.")
@click.option("--no-worse", is_flag=True, help="Fail only on a drop, or on an undecided reference.")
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

    By default any difference fails, better or worse. The output is Markdown, for a pull request. In place of
    overrides, give an Inspect log, or a folder to take its newest.
    """
    from leadline.cli.progress import progress_display
    from leadline.results.gate.verdicts import Rules
    from leadline.results.gate.wording import verdict_markdown

    rules = {name: value for name, value in settings.items() if value is not None}
    rules["better"] = dict.fromkeys(higher, "higher") | dict.fromkeys(lower, "lower")
    if not accept:
        verdict = leadline.run_gate(*overrides, baseline=baseline, display=progress_display, **rules)
        print_text(json_text(asdict(verdict)) if as_json else verdict_markdown(verdict))
        exit_unless(verdict.passed)
        return
    Rules(**rules)  # Refuses bad flags, though accepting uses none.
    accepted = leadline.accept_gate(*overrides, baseline=baseline, display=progress_display)
    path, message = accepted.baseline, accepted.commit_message
    if as_json:
        print_json({"baseline": str(path), "commit_message": message})
    elif message:
        print_text(f"Wrote {path}. Commit it on its own, with a message such as:\n\n{message}")
    else:
        print_text(f"{path} already holds this run.")
