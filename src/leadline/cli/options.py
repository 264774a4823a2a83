"""Arguments and flags that several commands share."""

import click

overrides = click.argument("overrides", nargs=-1)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON alone on standard output.")
multirun = click.option("-m", "--multirun", is_flag=True, help="Sweep over lists such as model=a,b.")
