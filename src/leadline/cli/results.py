"""Commands that show stored trials: results, report, show, export and ui."""

import signal
from contextlib import suppress
from pathlib import Path

import click

import leadline
from leadline.cli import exit_unless, options
from leadline.cli.printing import json_text, print_json, print_summary, print_table, print_text

PRINTED_COLUMNS = (
    *("case", "model", "effort", "condition", "repeat", "status"),
    *("answer", "reference", "correct", "cost_usd", "seconds", "doubtful"),
)


@click.command("results")
@options.as_json
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV alone on standard output.")
@options.held_out
@options.overrides
def results_command(as_json: bool, as_csv: bool, held_out: bool, overrides: tuple[str, ...]) -> None:
    """List the stored trials that fit the study's current cases and data.

    Overrides narrow the list, as in model=oracle condition=release. The last column is for `leadline show`.
    """
    from leadline.core.findings import Table
    from leadline.core.phrases import counted
    from leadline.core.privacy import revealing
    from leadline.core.storage.project import Project
    from leadline.operations.config.request import Request
    from leadline.operations.results import result_rows
    from leadline.report.numbers import csv_text
    from leadline.report.tables import brief

    if as_json and as_csv:
        raise click.UsageError("Choose one of --json and --csv.")
    with revealing(held_out):
        columns, rows = result_rows(Project.find(), Request.parse(overrides))
    if as_json:
        print_json(rows)
    elif as_csv:
        click.echo(csv_text(columns, rows), nl=False)
    elif rows:
        names = [*PRINTED_COLUMNS, *(["release"] if len({row["release"] for row in rows}) > 1 else [])]
        names += ["replayed", "bought_on"] if any(row["replayed"] for row in rows) else []
        shown = [[*(brief(row[name]) for name in names), str(row["trial"])[:10]] for row in rows]
        print_table(Table(counted(len(rows), "trial"), [*names, "trial"], shown))
    else:
        click.echo("No stored trial fits. `leadline plan` says what is missing, and `leadline run` runs it.")


@click.command("report")
@options.as_json
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), help="[default: reports/stored/STUDY]"
)
@options.overrides
def report_command(as_json: bool, out: Path | None, overrides: tuple[str, ...]) -> None:
    """Write the study's report on its stored trials, as HTML, Markdown and JSON."""
    report = leadline.write_report(*overrides, out=out)
    if as_json:
        print_json(report.numbers)
    else:
        print_summary(report.evaluation)
    click.echo(f"Report: {report.page}", err=as_json)
    exit_unless(report.evaluation.complete and report.evaluation.valid)


@click.command("show")
@options.held_out
@options.as_json
@click.option("--full", is_flag=True, help="Show every reply, and the tools' whole output.")
@click.argument("trial")
@options.overrides
def show_command(held_out: bool, as_json: bool, full: bool, trial: str, overrides: tuple[str, ...]) -> None:
    """Show one trial: its prompt, code and answer, and why it scored so.

    TRIAL is the start of a key, as `leadline results` lists it.
    """
    from leadline.operations.results import describe

    found = leadline.show(trial, *overrides, held_out=held_out)
    print_text(json_text(found.to_json()) if as_json else describe(found, full=full))


with_held_out = click.option("--held-out", is_flag=True, help="Also write the trials of held-out cases.")


@click.group("export")
def export_command() -> None:
    """Write a study's stored trials as plain files, or in another tool's format."""


@export_command.command("inspect")
@click.option(
    "--out", type=click.Path(path_type=Path), help="A folder, or an .eval file for one cell.  [default: logs]"
)
@with_held_out
@options.as_json
@options.overrides
def inspect(out: Path | None, held_out: bool, as_json: bool, overrides: tuple[str, ...]) -> None:
    """Write an Inspect AI log for each cell, with transcripts and scores, for `inspect view`."""
    paths = leadline.export_inspect(*overrides, out=out or "logs", held_out=held_out)
    click.echo(json_text(list(map(str, paths))) if as_json else "\n".join(map(str, paths)))
    click.echo(f"Open them with: inspect view --log-dir {paths[0].parent}", err=True)


@export_command.command("archive")
@click.option(
    "--out", required=True, type=click.Path(path_type=Path), help="A .tar.gz file, or a new folder."
)
@with_held_out
@options.as_json
@options.overrides
def archive(out: Path, held_out: bool, as_json: bool, overrides: tuple[str, ...]) -> None:
    """Write each trial's code, transcript, result and output files.

    Each trial has a folder: <model>_<effort>/<condition>/<case>_r<repeat>/.
    """
    trials = leadline.export_archive(*overrides, out=out, held_out=held_out)
    written = {"path": str(out), "trials": trials}
    click.echo(json_text(written) if as_json else f"Wrote {trials:,} trials to {out}")


@click.command("ui")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=5050, show_default=True, help="0: any free one."
)
def ui_command(port: int) -> None:
    """Bring MLflow up to date with every stored trial, and serve it on this machine until Ctrl-C."""
    from leadline.core.errors import LeadlineError
    from leadline.core.privacy import without_passwords
    from leadline.core.storage.project import Project
    from leadline.tracking.mlflow.location import HOST, Location, free_port, serving

    project = Project.find()
    location = Location.of(project)
    if location.is_server:
        links, address = leadline.update_mlflow(), without_passwords(location.uri).rstrip("/")
        if address.startswith("http"):
            _print_links(address, links)
        else:
            click.echo(f"MLflow at {address} is up to date. Open it from that service's own pages.")
        return
    port = free_port(port)
    links, server_log = leadline.update_mlflow(), project.state / "mlflow-server.log"
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    with suppress(KeyboardInterrupt), serving(location, port, server_log) as server:
        _print_links(f"http://{HOST}:{port}", links)
        click.echo("Ctrl-C stops the server.", err=True)
        if server.wait():
            raise LeadlineError(f"MLflow's server stopped. {server_log} says why.")


def _print_links(address: str, links: dict[str, dict[str, str]]) -> None:
    for study, paths in links.items():
        click.echo(study)
        for page, path in paths.items():
            click.echo(f"  {page:<6} {address}/{path}")
