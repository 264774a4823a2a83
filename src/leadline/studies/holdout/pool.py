"""The rows of a table task that are for sale: their inputs as a mount, and their labels as a tool."""

from pathlib import Path

from leadline.core.conditions import Mount, text_mount
from leadline.core.records import Json
from leadline.studies.holdout.simulator import SAMPLES_FILE, RequestRefused, Simulator
from leadline.studies.holdout.tasks import Samples, Task

POOL = "pool"
POOL_FILE = "pool.csv"


def pool_mount(task: Task, pool: Samples, cache: Path) -> Mount:
    header = ",".join(["row", *(each.name for each in task.inputs)])
    rows = (",".join(map(repr, [row, *point])) for row, point in enumerate(pool.points.tolist()))
    return text_mount(POOL, {POOL_FILE: "\n".join([header, *rows]) + "\n"}, cache)


class Labeller(Simulator):
    name = "label"
    description = (
        f"Get the labels of rows of /data/{POOL}/{POOL_FILE}, in order. Each row uses one label of your "
        f"budget. /workspace/{SAMPLES_FILE} holds every row so far, with its label."
    )
    parameters = {
        "type": "object",
        "properties": {
            "rows": {"type": "array", "items": {"type": "integer"}, "description": "From the column `row`."}
        },
        "required": ["rows"],
        "additionalProperties": False,
    }
    nothing_spent = "Nothing was labelled."

    def __init__(self, task: Task, budget: int, seed_sha256: str, pool: Samples) -> None:
        super().__init__(task, budget, seed_sha256)
        self._pool = pool

    def _buy(self, arguments: Json, folder: Path, left: int) -> Samples:
        rows, size = arguments.get("rows"), len(self._pool.labels)
        if not (
            isinstance(rows, list) and rows and all(type(row) is int and 0 <= row < size for row in rows)
        ):
            raise RequestRefused(f"Give `rows`, a list of whole numbers from 0 to {size - 1}.")
        chosen = self._pool.take(rows)
        self._require_affordable(chosen.points, left)
        return chosen
