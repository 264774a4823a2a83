from leadline.studies.holdout.tasks import Task, Variable


class Square(Task):
    description = "The label is 1 if the sum of the inputs is above a level."
    inputs = (Variable("x", 0.0, 1.0), Variable("y", 0.0, 1.0))
    kind = "classification"
    level: float = 1.0

    def simulate(self, points):
        return points.sum(axis=1) > self.level
