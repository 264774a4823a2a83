"""A user's own function. Each byte of this file is in paid keys."""

from leadline.core.errors import TrialError
from leadline.core.records import Usage


def ask(task, workspace, year):
    with workspace.model_call() as bill:
        bill.usage, bill.final = Usage(input_tokens=30, output_tokens=3, usd=0.125), True
    found = workspace.call("sql", query=f"select avg(co2_ppm) from co2_weekly where year(date) = {year}")
    if found.failed:
        raise TrialError(found.output)
    return f"FINAL ANSWER: {found.output.split()[1]}"
