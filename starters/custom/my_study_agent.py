from leadline import Agent

POWERS = {"k": 3, "d": -1, "c": -2, "m": -3}


class Converter(Agent):
    """Knows the metric prefixes, and nothing else."""

    def run(self, task, workspace):
        unit = task.prompt.split()[-1]
        return str(10 ** POWERS.get(unit[0], 0))
