"""The smallest study there can be: double a number. For testing what all studies share."""

from leadline.core.agents import Agent
from leadline.core.cases import Case, Input
from leadline.core.cells import Cell, Setting
from leadline.core.conditions import Condition
from leadline.core.errors import TrialError
from leadline.core.evaluations import Evaluation
from leadline.core.findings import Findings
from leadline.core.hashing import hash_json
from leadline.core.plans import first_trials, graded, look_up
from leadline.core.records import Step, Usage
from leadline.core.results import Grade, Score
from leadline.core.running.attempts import RunContext
from leadline.core.running.budget import Ledger
from leadline.core.running.runner import Job, Runner
from leadline.core.storage.project import Project
from leadline.core.storage.store import remember
from leadline.core.studies import AbstractStudy, StudyConfig
from leadline.core.trials import AgentSpec, Trial
from leadline.sandbox import open_sandbox


class ToyConfig(StudyConfig):
    size: int = 5
    factor: int = 2
    system: str = ""


class ToyStudy(AbstractStudy):
    config_type = ToyConfig
    setting_type = Setting

    def cases(self):
        return [
            Case(
                id=f"n{n}",
                input=Input(prompt=str(n), system=self.config.system),
                reference=n * self.config.factor,
                group=f"n{n}",
            )
            for n in range(1, self.config.size + 1)
        ]

    def trial(self, cell, case, repeat):
        return Trial(case, Condition(limits=self.setting(cell).limits), cell.contestant, repeat)

    def grade(self, result):
        answer = result.records[0].outcome.answer
        scores = {
            "correct": Score.of(answer == str(result.case.reference)),
            "never": Score.not_applicable("It applies to no case."),
        }
        return Grade(answer=answer, scores=scores)

    def hashes(self):
        return {"release": hash_json(self.config.size), "gold": hash_json(self.config.factor)}

    def findings(self, results):
        return Findings("Toy", [])


class Doubler(Agent):
    wrong: tuple[int, ...] = ()
    failing: tuple[int, ...] = ()
    usd: float = 0.0

    def costs_money(self):
        return self.usd > 0

    def run(self, task, workspace):
        number = int(task.prompt)
        if number in self.failing:
            raise TrialError("The provider is down.")
        answer = str(-1 if number in self.wrong else 2 * number)
        with workspace.model_call(paid=self.costs_money()) as bill:
            bill.usage, bill.final = Usage(input_tokens=10, output_tokens=2, usd=self.usd), True
        workspace.record(Step(kind="model", text=answer, usage=bill.usage))
        return answer


def toy_study(folder, **config):
    project = Project(folder, folder)
    config = ToyConfig(name="toy", kind="toy", models=[{"model": "doubler"}], conditions=["plain"], **config)
    return ToyStudy(config, project, open_sandbox("none", project.cache))


def toy_cell(agent=None, model="doubler", repeats=1, cases=None, **setting):
    contestant = AgentSpec.of(agent or Doubler(), model)
    return Cell(
        "toy", contestant, "plain", Setting(kind="toy", **setting).model_dump(mode="json"), repeats, cases
    )


def run_cell(study, cell, max_usd=100.0, concurrency=2):
    store = study.project.store
    remember(store, cell)
    runner = Runner(
        RunContext(store, study.sandbox, Ledger(Ledger.new_path(store.ledgers), max_usd)), concurrency
    )
    runner.run([Job(trial, {**cell.labels, "case": trial.case.id}) for trial in first_trials(study, cell)])
    return runner


def evaluate(study, *cells):
    return Evaluation(study, graded(study, [result for cell in cells for result in look_up(study, cell)], {}))
