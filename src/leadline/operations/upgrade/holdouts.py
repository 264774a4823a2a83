"""Writes into an earlier holdout's specification the keys whose defaults have changed."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from leadline.core.errors import InputError
from leadline.core.storage.project import Project
from leadline.core.user_modules import modules_of
from leadline.data.yaml_files import load_yaml
from leadline.operations.config.old_files import Edit, entries, has_old_stages, text_of
from leadline.studies.holdout.spec import ALL_NUMBERS, Spec
from leadline.studies.holdout.study import vault_of
from leadline.studies.holdout.table_task import read_table_task


def earlier_defaults(project: Project, study: str, path: Path) -> Iterator[Edit]:
    """It is an earlier one if its project is, or if it was frozen only with its earlier meaning."""
    spec = earlier = load_yaml(path, Spec)
    text, said = text_of(path), []
    if "seed_per_repeat" not in spec.model_fields_set:
        earlier = earlier.model_copy(update={"seed_per_repeat": False})
        text = _with_key(text, "seed_per_repeat", "false")
        said.append("wrote `seed_per_repeat: false`, which was the default")
    if spec.has_table and "inputs" not in spec.task:
        task = spec.task | {"inputs": ALL_NUMBERS}
        ids = "any id"
        with suppress(InputError):  # A clone may lack the table.
            ids = ", ".join(read_table_task(task, project, str(path)).ids)
        if ids:
            earlier = earlier.model_copy(update={"task": task})
            text = _with_key(text, "inputs", f'"{ALL_NUMBERS}"', "task")
            said.append(f"wrote `inputs: all`, which keeps {ids} as an input. An id can give the label away")

    def is_frozen(meaning: Spec) -> bool:
        with modules_of(project):
            return vault_of(project, study, meaning, path).is_frozen

    if said and (has_old_stages(project) or (is_frozen(earlier) and not is_frozen(spec))):
        yield Edit(path, text, "; ".join(said))


def _with_key(text: str, key: str, value: str, *parents: str) -> str:
    """Put an entry first in the mapping under `parents`, in that mapping's style."""
    start = next(iter(entries(text, *parents).values()))[0].start_mark
    before, line_end = text[: start.index], "\r\n" if "\r\n" in text else "\n"
    is_flow = before.rstrip().endswith("{")
    entry = f'"{key}": {value}, ' if is_flow else f"{key}: {value}{line_end}{' ' * start.column}"
    return before + entry + text[start.index :]
