"""The `leadline` command. Each command parses its flags, calls a public function, and prints the result."""

import gc
import logging
import os
import signal
from importlib import import_module

import click

COMMANDS = {
    "init": "projects",
    "new": "projects",
    "upgrade": "projects",
    "doctor": "projects",
    "plan": "trials",
    "prepare": "projects",
    "run": "trials",
    "results": "results",
    "report": "results",
    "show": "results",
    "diff": "comparisons",
    "compare": "comparisons",
    "confirm": "trials",
    "explain": "readiness",
    "why": "why",
    "history": "comparisons",
    "questions": "questions",
    "sql": "questions",
    "release": "readiness",
    "references": "readiness",
    "tables": "readiness",
    "review": "readiness",
    "import": "trials",
    "gate": "comparisons",
    "export": "results",
    "fetch": "projects",
    "blind": "projects",
    "ui": "results",
    "stage": "stage",
}
"""Each command, in the order of `--help`, with the module that defines it as `NAME_command`."""
NO_TELEMETRY = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": "", "DVC_NO_ANALYTICS": "1"}

BAD_RESULT = 1
BAD_INPUT = 2
INTERRUPTED = 130


def exit_unless(good: object) -> None:
    if not good:
        raise click.exceptions.Exit(BAD_RESULT)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f"leadline.cli.{COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, f"{cmd_name}_command")
        return command

    def invoke(self, ctx: click.Context) -> object:
        from leadline.core.errors import InputError, LeadlineError

        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (LeadlineError, OSError) as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(BAD_INPUT if isinstance(error, InputError) else BAD_RESULT)
        except KeyboardInterrupt:
            click.echo("\nStopped. Finished trials are kept; run the same command to go on.", err=True)
            ctx.exit(INTERRUPTED)


class _Notes(logging.Handler):
    """Shows the package's log on standard error, each message once."""

    def __init__(self) -> None:
        super().__init__()
        self._shown: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        text = self.format(record)
        if text not in self._shown:
            self._shown.add(text)
            click.echo(f"{'Warning' if record.levelno >= logging.WARNING else 'Note'}: {text}", err=True)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="leadline")
@click.option("--debug", is_flag=True, help="Show the tracebacks of agents and scorers that crash.")
def main(debug: bool) -> None:
    """Did this data release, skill version or model make the agent better?

    Flags belong to the command, and key=value to Hydra. Exit status: 0 done, 1 the result is bad, 2 the
    input is.
    """
    # Modules and stored trials stay alive, so frequent collections cost much and free little.
    # The one at exit must stay: without it, the SDK's client prints a traceback as it is closed.
    gc.set_threshold(50_000, 20)
    os.environ.update(NO_TELEMETRY)
    # A script's `&` starts a command with SIGINT ignored, and its children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    log = logging.getLogger("leadline")
    log.handlers = [_Notes()]
    log.propagate = False
    log.setLevel(logging.DEBUG if debug else logging.INFO)
