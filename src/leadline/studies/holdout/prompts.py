"""What a reasoner is told. It is in every paid key, and says nothing of holdouts, shifts or evaluation."""

from leadline.core.cases import Input
from leadline.studies.holdout.simulator import SAMPLES_FILE
from leadline.studies.holdout.spec import Spec
from leadline.studies.holdout.table_task import TableTask
from leadline.studies.holdout.tasks import Task, Variable

PROMPT_VERSION = 1
PREDICTOR_FILE = "predictor.py"
FROZEN_FILES = ("*.py", SAMPLES_FILE, "model/*")

SYSTEM = "You build fast surrogates of costly simulations. Work on your own until you are done."
PROMPT = """\
{description}

Build a predictor of the label from these inputs, in this order:
{inputs}

The `simulate` tool gives the true label of any point in these ranges. Your budget is {budget} simulations.
Aim for {aim} over the whole of the ranges. Where you need a random seed, use {seed}.

Leave your predictor in /workspace/{predictor}. It must define `predict(points)`, which takes a NumPy array \
with one row for each point and returns {returns} for each row. It will run later in the same environment, \
without the simulator, and has {seconds:g} seconds for a few thousand points. Only your .py files, \
{samples} and the folder model/ are kept."""
TABLE_SYSTEM = "You build predictors from costly measurements. Work on your own until you are done."
TABLE_PROMPT = """\
{description}

Build a predictor of the label from these inputs, in this order:
{inputs}

/data/pool/pool.csv lists measured rows without their labels. The `label` tool gives the label of any of \
them. Your budget is {budget} labels.
Aim for {aim} on new rows of the same kind. Where you need a random seed, use {seed}.

""" + PROMPT.rpartition("\n\n")[2].replace("the simulator", "the tool or the pool")


def research_input(spec: Spec, task: Task, budget: int, seed: int) -> Input:
    system, wording = (TABLE_SYSTEM, TABLE_PROMPT) if isinstance(task, TableTask) else (SYSTEM, PROMPT)
    prompt = wording.format(
        description=task.description,
        inputs="\n".join(map(_described, task.inputs)),
        budget=budget,
        aim=f"the highest {task.metric}" + ("" if spec.goal is None else f", and at least {spec.goal:g},"),
        seed=seed,
        predictor=PREDICTOR_FILE,
        returns=task.label_range,
        seconds=spec.inference_seconds,
        samples=SAMPLES_FILE,
    )
    data = {
        "inputs": [each._asdict() for each in task.inputs],
        "kind": task.kind,
        "budget": budget,
        "seed": seed,
    }
    return Input(prompt=prompt, system=system, data=data, outputs=FROZEN_FILES)


def _described(variable: Variable) -> str:
    line = f"- {variable.name}: {variable.low} to {variable.high}"
    return f"{line} ({variable.meaning})" if variable.meaning else line
