"""An agent of the toy study whose transcript has a call and names a model."""

from leadline.core.agents import Agent
from leadline.core.records import Step


class Querier(Agent):
    """It forgets the filter, and is wrong, on the first three cases."""

    def run(self, task, workspace):
        number = int(task.prompt)
        sql = "SELECT 2 * n\nFROM numbers" + (" WHERE  qual_ok" if number > 3 else "")
        workspace.record(Step(kind="tool", tool="sql", arguments={"query": sql}, text="qual_ok is a column"))
        workspace.record(Step(kind="model", text="Done.", details={"model": "toy-2027-01-01"}))
        return str(2 * number if number > 3 else -number)
