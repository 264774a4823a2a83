"""`leadline import`."""

from pathlib import Path

import click

import leadline
from leadline.cli import exit_unless, options
from leadline.cli.printing import print_json, print_summary


@click.command("import")
@options.as_json
@click.option(
    "--questions", type=click.Path(exists=True, path_type=Path), help="Gives a new study their text."
)
@click.argument("runs", type=click.Path(exists=True, path_type=Path))
@click.argument("rest", nargs=-1, metavar="[REFERENCES] study=NAME [OVERRIDES]...")
def command(as_json: bool, questions: Path | None, runs: Path, rest: tuple[str, ...]) -> None:
    """Bring in trials that were run elsewhere.

    RUNS is a table of answers, a folder of Claude Code transcripts, an Inspect AI log, or a folder of
    harmonization folds. REFERENCES is a table that a new study needs. model=, effort= and condition= name the
    trials, in place of what RUNS says.
    """
    from leadline.report.numbers import report_json

    has_references = bool(rest) and ("=" not in rest[0] or Path(rest[0]).exists())
    references, overrides = (rest[0], rest[1:]) if has_references else (None, rest)
    evaluation = leadline.import_runs(runs, *overrides, references=references, questions=questions)
    if as_json:
        print_json(report_json(evaluation))
    else:
        print_summary(evaluation)
    exit_unless(evaluation.complete)
