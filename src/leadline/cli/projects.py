"""Commands that set up a project and its studies: init, new, doctor, prepare, fetch and blind."""

from pathlib import Path

import click

import leadline
from leadline.cli import exit_unless, options
from leadline.cli.printing import json_text, print_json, print_table, print_text
from leadline.operations.fetch import ESS_DIVE

NEXT_STEPS = """\
  leadline tables                      # Shows how your files were read.
  leadline questions draft --count 50  # Writes questions for you to read, offline and free.
  leadline questions accept            # Takes them into the study.
  leadline run model=oracle"""


@click.command("init")
@click.argument("folder", type=click.Path(path_type=Path))
@click.option(
    "--questions",
    type=click.Path(path_type=Path),
    help="Your questions: YAML, JSON, JSON Lines, CSV or xlsx. Without them, draft some afterwards.",
)
@click.option(
    "--release",
    "releases",
    multiple=True,
    metavar="NAME=SOURCE",
    help="A folder, zip, DuckDB or SQLite file, catalog.json or Croissant record. The last is current.",
)
@click.option("--raw", type=click.Path(path_type=Path), help="A folder of the providers' own files.")
@click.option(
    "--rev",
    "revs",
    multiple=True,
    metavar="[NAME=]REV",
    help="Read a release from this tag, branch or commit of its git repository.",
)
@options.exclude
@options.held_out
def init_command(
    folder: Path,
    questions: Path | None,
    releases: tuple[str, ...],
    raw: Path | None,
    revs: tuple[str, ...],
    exclude: tuple[str, ...],
    held_out: bool,
) -> None:
    """Make a git and DVC project, with the built-in studies or your own data."""
    from leadline.operations.init import named_sources

    rev = revs[0] if len(revs) == 1 and "=" not in revs[0] else named_sources(revs, "--rev", "REV")
    leadline.init(
        folder,
        questions=questions,
        releases=named_sources(releases),
        raw=raw,
        rev=rev,
        exclude=exclude,
        held_out=held_out,
    )
    if releases and not questions:
        click.echo(f"Made {folder}, with no questions yet. Go into it, and run:\n{NEXT_STEPS}")
    else:
        check = "`leadline questions` and `leadline doctor`" if questions else "`leadline doctor`"
        click.echo(f"Made {folder}. Go into it, and run {check}, then `dvc repro`.")


@click.command("new")
@click.argument("kind")
@click.argument("name")
def new_command(kind: str, name: str) -> None:
    """Add a small working study to the project.

    KIND is readiness, harmonization, holdout, defects or custom.
    """
    made = leadline.new_study(kind, name)
    click.echo(f"Added study={name}, on synthetic data. Try `leadline run study={name}` or `dvc repro`.")
    click.echo("To make it your own, replace:")
    width = max(map(len, made.to_replace))
    for file, content in made.to_replace.items():
        click.echo(f"  {file:{width}}  {content}")


@click.command("upgrade")
@options.as_json
def upgrade_command(as_json: bool) -> None:
    """Migrate the files that an earlier Leadline wrote. It buys nothing."""
    done = leadline.upgrade()
    if as_json:
        print_json(done.to_json())
        return
    for each in done.changes:
        click.echo(f"{each.file}: {each.change}")
    click.echo("Upgraded. Run `dvc repro`, and commit." if done.changes else "The project is up to date.")


@click.command("doctor")
@options.as_json
@options.overrides
def doctor_command(as_json: bool, overrides: tuple[str, ...]) -> None:
    """Check the sandbox, keys, data and gold, and print the cure for each failure.

    It checks the studies in params.yaml, or the study and model that the overrides name. It calls no model
    unless you give model=NAME and max_usd. Then it makes one tiny exchange with a tool call, and says what
    worked: key, tools, thinking, caching and price.
    """
    diagnoses = leadline.doctor(*overrides)
    lines = [f"{each.state:<5} {each.subject}: {each.detail}" for each in diagnoses]
    print_text(json_text([vars(each) for each in diagnoses]) if as_json else "\n".join(lines))
    exit_unless(all(each.state != "FAIL" for each in diagnoses))


@click.command("prepare")
@options.as_json
@click.option(
    "--restore", is_flag=True, help="Build the sets again from the seed, and replace any that changed."
)
@options.overrides
def prepare_command(as_json: bool, restore: bool, overrides: tuple[str, ...]) -> None:
    """Freeze or verify a holdout study's private sets, and show the record. No reasoner runs."""
    from leadline.studies.holdout.report_tables import sets_table

    prepared = leadline.prepare(*overrides, restore=restore)
    if as_json:
        print_json(prepared.to_json())
    else:
        click.echo("\n".join(f"{name}: {value}" for name, value in prepared.facts.items()))
        print_table(sets_table(prepared.sets))
    for problem in prepared.problems:
        click.echo(f"INVALID: {problem}", err=as_json)
    exit_unless(not prepared.problems)


@click.command("fetch")
@click.argument("packages", nargs=-1, required=True)
@click.option(
    "--into", required=True, type=click.Path(file_okay=False, path_type=Path), help="A study's corpus.raw"
)
@click.option("--api", default=ESS_DIVE, show_default=True)
def fetch_command(packages: tuple[str, ...], into: Path, api: str) -> None:
    """Fetch ESS-DIVE packages by DOI or identifier, and pin them by hash."""
    for name in packages:  # One at a time, so that each is shown as it arrives.
        click.echo(leadline.fetch(name, into=into, api=api)[0])


@click.group("blind")
def blind_command() -> None:
    """Phase B of a harmonization study: seal the agent's work, and brief a person."""


@blind_command.command()
@options.overrides
def seal(overrides: tuple[str, ...]) -> None:
    """Record the hash of each stored output, before its reference exists."""
    count, seals = leadline.seal_outputs(*overrides)
    click.echo(f"Sealed {count} new outputs in {seals}. Commit and push it, to date them.")


@blind_command.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@options.overrides
def packet(folder: Path, overrides: tuple[str, ...]) -> None:
    """Write what a person needs to harmonize the new packages, and none of the agent's work."""
    packages, references = leadline.write_packet(folder, *overrides)
    click.echo(f"{folder} holds {', '.join(packages)}. Put the folders of its return/ in {references}.")
