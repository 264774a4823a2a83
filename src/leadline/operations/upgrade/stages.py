"""Puts today's stages in place of Leadline's earlier ones, in `dvc.yaml` and `dvc.lock`.

`dvc.yaml` is edited line by line, so that the user's own stages and comments stay as they were written.
"""

import io
import json
import re
import textwrap
from collections.abc import Container, Iterator
from typing import Any

import yaml
from ruamel.yaml import YAML

from leadline.core.errors import InputError
from leadline.core.storage.project import Project
from leadline.core.template import template_path
from leadline.operations.config.old_files import MERGED_STAGES, Edit, entries, has_old_stages, text_of

Stage = dict[str, Any]

PLOT_TEMPLATE = "conf/history-plot.json"
LISTS = ("deps", "params", "outs", "metrics", "plots")
SHIPPED_ENTRY = re.compile(
    r"conf|metrics|plots|data/code\.sha256|studies\.\$\{key\}|(gold|reports|data/(pinned|transcripts))/\$\{key\}"
    r"|(metrics|data/(plans|scores))/\$\{key\}\.json|plots/\$\{key\}/(headline\.png|(cells|cases|history)\.csv)"
)
"""What earlier versions put in a stage's lists. Anything else there is the user's."""
SHIPPED_COMMENT = "# In git, so that any clone can compare two revisions."
COMMAND = re.compile(r"\bleadline stage (\w+)(?: \$\{key\})?")


def merged_stages(project: Project) -> Iterator[Edit]:
    if not has_old_stages(project):
        return
    path, lock, plot = (project.root / name for name in ("dvc.yaml", "dvc.lock", PLOT_TEMPLATE))
    try:
        studies = (yaml.safe_load(text_of(project.root / "params.yaml")) or {}).get("studies") or ()
        text, gone = _with_new_stages(text_of(path), list(studies))
        locked = _without_stale(text_of(lock), gone)
    except yaml.YAMLError as error:
        raise InputError(
            f"dvc.yaml or params.yaml is not valid YAML. Mend it, and run `leadline upgrade` again: {error}"
        ) from None
    if not plot.exists():
        yield Edit(plot, text_of(template_path(PLOT_TEMPLATE)), "added the template of the history plot")
    if locked != text_of(lock):
        yield Edit(lock, locked, "dropped the stages that are gone")
    yield Edit(path, text, "replaced " + ", ".join(f"`{name}` by `{MERGED_STAGES[name]}`" for name in gone))


def _with_new_stages(text: str, studies: list[str]) -> tuple[str, list[str]]:
    """The new text, and the names of the stages that it no longer has."""
    line_end, text = "\r\n" if "\r\n" in text else "\n", text.replace("\r\n", "\n")
    template = template_path("dvc.yaml").read_text("utf-8")
    shipped = {
        name: textwrap.dedent("".join(template.splitlines(keepends=True)[span]))
        for name, span in _spans(template).items()
    }
    stages, spans, lines = yaml.safe_load(text)["stages"], _spans(text), text.splitlines(keepends=True)
    heirs = _heirs(stages, spans, shipped)
    for name, heir in reversed(heirs.items()):
        span, new = spans[name], ""
        merged = [each for each in heirs if heirs[each] == heir]
        if name == (heir if heir in merged else merged[0]):
            others = [stages[each] for each in merged if each != name]
            new = _with_additions(shipped[heir], stages[name], others, studies)
            if heir in stages and heir not in heirs:  # A stage of the user's has this name.
                new = f"leadline-{new}"
        elif lines[span.stop : span.stop + 1] == ["\n"]:
            span = slice(span.start, span.stop + 1)
        comments = re.findall(r"(?m)(?:^|\s)(#.*)$", "".join(lines[span]))
        kept = "".join(f"{each}\n" for each in comments if each != SHIPPED_COMMENT)
        indent = re.split(r"\S", lines[span.start])[0]
        lines[span] = [textwrap.indent(kept + new, indent)]
    return "".join(lines).replace("\n", line_end), [name for name in heirs if name in MERGED_STAGES]


def _heirs(stages: dict[str, Stage], spans: Container[str], shipped: Container[str]) -> dict[str, str]:
    """For each of Leadline's stages in the user's file, the shipped one that now does its work."""
    heirs = {}
    for name, stage in stages.items():
        runs = COMMAND.findall(str(command := _body(stage).get("cmd")))
        heir = MERGED_STAGES.get(name, name)
        if runs == [name] and heir in shipped and name in spans and isinstance(command, str):
            heirs[name] = heir
        elif any(each in MERGED_STAGES for each in runs):
            raise InputError(
                f"The stage `{name}` in dvc.yaml is too unlike Leadline's own to be rewritten. Make "
                f"Leadline's stages like those in {template_path('dvc.yaml')}, and upgrade again."
            )
    return heirs


def _spans(text: str) -> dict[str, slice]:
    """Each stage's lines, without the comments and blank lines after it. Stages in braces have none."""
    lines, spans = text.splitlines(), {}
    for key, _ in entries(text, "stages").values():
        if lines[key.start_mark.line][: key.start_mark.column].strip():
            continue
        start = end = key.start_mark.line
        for at in range(start + 1, len(lines)):
            if (content := lines[at].lstrip()) and not content.startswith("#"):
                if len(lines[at]) - len(content) <= key.start_mark.column:
                    break
                end = at
        spans[key.value] = slice(start, end + 1)
    return spans


def _with_additions(block: str, old: Stage, others: list[Stage], studies: list[str]) -> str:
    """A shipped stage's text, with all that the user added to the stage that it replaces and to `others`."""
    editor, text = YAML(), io.StringIO()
    editor.preserve_quotes, editor.width = True, 120
    editor.indent(sequence=4, offset=2)
    (new,) = (content := editor.load(block)).values()
    body = _body(new)
    if "foreach" in new:
        new["foreach"] = old.get("foreach", new["foreach"])
    for key in LISTS:
        for entry in (entry for each in (*others, old) for entry in _body(each).get(key) or ()):
            if not SHIPPED_ENTRY.fullmatch(next(iter(entry)) if isinstance(entry, dict) else entry):
                added = [entry] if "foreach" in new else [_for_study(entry, each) for each in studies]
                for each in added:
                    if each not in body.setdefault(key, []):
                        body[key].append(each)
    # The command may have a prefix such as `uv run`, and the stage settings such as `frozen`.
    body["cmd"] = COMMAND.sub(body["cmd"], _body(old)["cmd"])
    for key, value in _body(old).items():
        if key not in (*LISTS, "cmd", "desc", "always_changed"):
            body[key] = value
    if content == yaml.safe_load(block):
        return block
    editor.dump(content, text)
    return text.getvalue()


def _for_study(entry: object, study: str) -> object:
    return json.loads(json.dumps(entry).replace("${key}", study))


def _without_stale(lock: str, gone: list[str]) -> str:
    """`plan` used to have an entry for each study. Those of `run`, which pin the paid trials, stay."""
    lines = lock.splitlines(keepends=True)
    for name, span in reversed(_spans(lock).items()):
        if name.partition("@")[0] in gone or name.startswith("plan@"):
            del lines[span]
    return "".join(lines)


def _body(stage: Stage) -> Stage:
    body: Stage = stage.get("do", stage)
    return body
