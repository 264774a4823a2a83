"""`leadline doctor`."""

import click

from leadline.cli import BAD_RESULT, options


@click.command("doctor")
@options.as_json
@options.overrides
def command(as_json: bool, overrides: tuple[str, ...]) -> None:
    """Check the sandbox, keys, data and gold, and print the cure for each failure.

    It checks the studies in params.yaml, or the study and model that the overrides name. It calls no model.
    """
    from dataclasses import asdict

    from leadline.cli.printing import harmless, print_json
    from leadline.operations.doctor import diagnose

    findings = list(diagnose(overrides))
    if as_json:
        print_json([asdict(finding) for finding in findings])
    else:
        for finding in findings:
            click.echo(harmless(f"{finding.state:<5} {finding.subject}: {finding.detail}"))
    if any(finding.state == "FAIL" for finding in findings):
        raise click.exceptions.Exit(BAD_RESULT)
