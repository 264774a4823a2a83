"""Puts today's stages in place of Leadline's earlier ones, in `dvc.yaml` and `dvc.lock`.

`dvc.yaml` is edited line by line, so that the user's own stages and comments stay as they were written.
"""

import io
import re
import textwrap
from collections.abc import Iterator
from typing import Any

import yaml
from ruamel.yaml import YAML

from leadline.core.errors import InputError
from leadline.core.storage.project import Project
from leadline.core.template import template_path
from leadline.operations.config.old_files import MERGED_STAGES, Edit, has_old_stages, text_of

Stage = dict[str, Any]

PLOT_TEMPLATE = "conf/history-plot.json"
LISTS = ("deps", "params", "outs", "metrics", "plots")
SHIPPED_ENTRY = re.compile(
    r"conf|metrics|plots|data/code\.sha256|studies\.\$\{key\}|(gold|reports|data/(pinned|transcripts))/\$\{key\}"
    r"|(metrics|data/(plans|scores))/\$\{key\}\.json|plots/\$\{key\}/(headline\.png|(cells|cases|history)\.csv)"
)
"""What earlier versions put in a stage's lists. Anything else there is the user's."""
SHIPPED_COMMENTS = ("# Listed first, as DVC then takes", "# In git, so that any clone")


def merged_stages(project: Project) -> Iterator[Edit]:
    if not has_old_stages(project):
        return
    path, lock, plot = (project.root / name for name in ("dvc.yaml", "dvc.lock", PLOT_TEMPLATE))
    try:
        text, old = _with_new_stages(text_of(path))
        locked = _with_new_names(text_of(lock), old) if lock.exists() else ""
    except yaml.YAMLError as error:
        raise InputError(
            f"dvc.yaml or dvc.lock is not valid YAML. Mend it, and run `leadline upgrade` again: {error}"
        ) from None
    if not plot.exists():
        yield Edit(plot, text_of(template_path(PLOT_TEMPLATE)), "added the template of the history plot")
    if locked != text_of(lock):
        yield Edit(lock, locked, "moved the old stages' outputs to the stages that now make them")
    yield Edit(path, text, "merged " + ", ".join(f"`{name}` into `{MERGED_STAGES[name]}`" for name in old))


def _with_new_stages(text: str) -> tuple[str, list[str]]:
    """The new text, and the names of the stages that it no longer has."""
    line_end, text = "\r\n" if "\r\n" in text else "\n", text.replace("\r\n", "\n")
    template = template_path("dvc.yaml").read_text("utf-8")
    stages, shipped = yaml.safe_load(text)["stages"], yaml.safe_load(template)["stages"]
    runs = {
        name: re.findall(r"\bleadline stage (\w+)", str(_body(each).get("cmd")))
        for name, each in stages.items()
    }
    ours = {name: MERGED_STAGES.get(name, name) for name in stages if runs[name] == [name]}
    ours = {name: heir for name, heir in ours.items() if heir in shipped}
    spans, shipped_spans = _spans(text), _spans(template)
    for name in stages:
        is_stray = name not in ours and set(runs[name]) & set(MERGED_STAGES)
        if is_stray or (name in ours and (ours[name] not in ours or name not in spans)):
            raise InputError(
                f"The stage `{name}` in dvc.yaml is too unlike Leadline's own to be rewritten. Make "
                f"Leadline's stages like those in {template_path('dvc.yaml')}, and upgrade again."
            )
    lines = text.splitlines(keepends=True)
    for name in reversed(ours):
        span, new = spans[name], ""
        indent = re.split(r"\S", lines[span.start])[0]
        if name in shipped:
            block = textwrap.dedent("".join(template.splitlines(keepends=True)[shipped_spans[name]]))
            merged = [stages[each] for each, heir in ours.items() if heir == name and each != name]
            new = _with_additions(block, name, stages[name], merged)
        elif lines[span.stop : span.stop + 1] == ["\n"]:
            span = slice(span.start, span.stop + 1)
        comments = re.findall(r"(?m)(?:^|\s)(#.*)$", "".join(lines[span]))
        kept = "".join(f"{each}\n" for each in comments if not each.startswith(SHIPPED_COMMENTS))
        lines[span] = [textwrap.indent(kept + new, indent)]
    return "".join(lines).replace("\n", line_end), [name for name in ours if name not in shipped]


def _spans(text: str) -> dict[str, slice]:
    """Each stage's lines, without the comments and blank lines after it. Stages in braces have none."""
    stages = next(value for key, value in yaml.compose(text, yaml.SafeLoader).value if key.value == "stages")
    lines, spans = text.splitlines(), {}
    for key, _ in () if stages.flow_style else stages.value:
        start = end = key.start_mark.line
        for at in range(start + 1, len(lines)):
            if (content := lines[at].lstrip()) and not content.startswith("#"):
                if len(lines[at]) - len(content) <= key.start_mark.column:
                    break
                end = at
        spans[key.value] = slice(start, end + 1)
    return spans


def _with_additions(block: str, name: str, namesake: Stage, merged: list[Stage]) -> str:
    """A shipped stage's text, with all that the user added to the stages whose work it does."""
    editor, text = YAML(), io.StringIO()
    editor.preserve_quotes, editor.width = True, 110
    editor.indent(sequence=4, offset=2)
    new = (content := editor.load(block))[name]
    if "foreach" in new:
        new["foreach"] = namesake.get("foreach", new["foreach"])
    body = _body(new)
    for old in map(_body, [*merged, namesake]):
        for key in LISTS:
            for entry in old.get(key) or ():
                path = next(iter(entry)) if isinstance(entry, dict) else entry
                if not SHIPPED_ENTRY.fullmatch(path) and entry not in body.get(key, ()):
                    body.setdefault(key, []).append(entry)
    # The command may have a prefix such as `uv run`, and the stage settings such as `frozen`.
    for key, value in _body(namesake).items():
        if key not in (*LISTS, "desc") and body.get(key) != value:
            body[key] = value
    if content == yaml.safe_load(block):
        return block
    editor.dump(content, text)
    return text.getvalue()


def _with_new_names(lock: str, old: list[str]) -> str:
    """An old stage's outputs pass to its heir, so that `dvc pull` still finds the pinned data."""
    editor, text = YAML(), io.StringIO()
    content = editor.load(lock) or {}
    stages = content.get("stages") or {}
    if not (stale := [name for name in stages if name.partition("@")[0] in old]):
        return lock
    for name in stale:
        stage, _, study = name.partition("@")
        outs = stages.pop(name).get("outs", [])
        if study:
            # The old command differs from the heir's, so DVC knows that the heir has yet to run.
            heir = stages.setdefault(f"{MERGED_STAGES[stage]}@{study}", {})
            heir["cmd"], heir["outs"] = f"leadline stage {stage} {study}", [*heir.get("outs", []), *outs]
    editor.dump(content, text)
    return text.getvalue()


def _body(stage: Stage) -> Stage:
    body: Stage = stage.get("do", stage)
    return body
