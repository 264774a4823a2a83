"""`dvc repro` on the four built-in studies: in a new project, and again when nothing has changed.

    python -m benchmarks.pipeline [--beside OTHER/.venv/bin/leadline]

The floor is DVC alone, looking at the same finished pipeline.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import click

from benchmarks.meter import measure


def pipeline(scratch: Path, programs: Path) -> None:
    project, path = scratch / "project", {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    measure(["leadline", "init", project], scratch, path)
    first, _ = measure(["dvc", "repro"], project, path)
    click.echo(f"  {'First run':18}{first}")
    for report in sorted(project.glob("reports/*/report.json"), key=lambda path: path.stat().st_mtime):
        trials = sum(cell["scored"] for cell in json.loads(report.read_text())["cells"])
        seconds = report.stat().st_mtime - first.started
        click.echo(f"    {report.parent.name}: {trials} results, reported after {seconds:.1f} s")
    click.echo(f"  {'Nothing changed':18}{measure(['dvc', 'repro'], project, path)[0]}")
    click.echo(f"  {'dvc repro --dry':18}{measure(['dvc', 'repro', '--dry'], project, path)[0]}")


@click.command(help=__doc__)
@click.option(
    "--beside", type=click.Path(exists=True, path_type=Path), help="Another installation's `leadline`."
)
def main(beside: Path | None) -> None:
    for program in filter(None, [Path(sys.executable), beside]):
        click.echo(program.parent)
        with tempfile.TemporaryDirectory() as scratch:
            pipeline(Path(scratch), program.absolute().parent)


if __name__ == "__main__":
    main()
