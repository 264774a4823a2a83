"""A user's own agent and scorer. Each byte of this file is in paid keys."""

import leadline
from leadline.core.errors import TrialError
from leadline.core.execution import Command
from leadline.core.records import Step, Usage
from leadline.core.results import Result, Score


class Asker(leadline.Agent):
    year: int

    def costs_money(self):
        return True

    def run(self, task, workspace):
        with workspace.model_call() as bill:
            bill.usage, bill.final = Usage(input_tokens=50, output_tokens=5, usd=0.25), True
        if workspace.execute(Command(["ls", "/data"])).exit_code:
            raise TrialError("There is no data.")
        query = f"select avg(co2_ppm) from co2_weekly where year(date) = {self.year}"
        answer = f"FINAL ANSWER: {workspace.call('sql', query=query).output.split()[1]}"
        workspace.record(Step(kind="model", text=answer))
        return answer


def few_calls(result: Result, most: int) -> Score:
    calls = result.records[0].outcome.tool_calls
    return Score.of(calls <= most, f"It made {calls} tool calls.")
