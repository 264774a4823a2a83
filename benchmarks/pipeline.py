"""`dvc repro` on the four built-in studies: in a new project, and again when nothing has changed.

    python -m benchmarks.pipeline

The floor is DVC alone, looking at the same finished pipeline.
"""

import json
import tempfile
from pathlib import Path

import click

from benchmarks.meter import measure


@click.command(help=__doc__)
def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(scratch, "project")
        measure(["leadline", "init", project], Path(scratch))
        first, _ = measure(["dvc", "repro"], project)
        click.echo(f"  {'First run':18}{first}")
        for report in sorted(project.glob("reports/*/report.json"), key=lambda path: path.stat().st_mtime):
            trials = sum(cell["scored"] for cell in json.loads(report.read_text())["cells"])
            seconds = report.stat().st_mtime - first.started
            click.echo(f"    {report.parent.name}: {trials} results, reported after {seconds:.1f} s")
        click.echo(f"  {'Nothing changed':18}{measure(['dvc', 'repro'], project)[0]}")
        click.echo(f"  {'dvc repro --dry':18}{measure(['dvc', 'repro', '--dry'], project)[0]}")


if __name__ == "__main__":
    main()
