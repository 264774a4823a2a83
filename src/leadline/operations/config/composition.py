"""Composes `conf/`, `params.yaml` and the overrides into plain data.

Loading Hydra and composing are a third of a pipeline stage, so a result is kept until a file changes.
"""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version

from leadline.agents.models.providers import host_of
from leadline.core.disk.cache import read_cached, write_cached
from leadline.core.errors import InputError
from leadline.core.evaluations import code_hash
from leadline.core.hashing import files_under, hash_json
from leadline.core.secrets import split_secrets
from leadline.core.storage.project import Project
from leadline.operations.config.files import Config, check_files
from leadline.operations.config.overrides import CHOICE, key_of

REACHES_OUT = re.compile(r"\$\{[^}]*:|\boptional\s+\S+\s*:")
"""A resolver such as `oc.env`, or a default that may be absent: either can change while the files do not."""
DESTINATION = {"model._target_", "model.id", "model.base_url"}


def composed(project: Project, words: Sequence[str]) -> Config:
    """A model file's `key_variable` is for the host and provider that it names, and follows no other."""
    config = _composed(project, words)
    model, keys = config.get("model") or {}, set(map(key_of, words))
    if model.get("key_variable") and "model.key_variable" not in keys and keys & DESTINATION:
        filed = None
        with suppress(InputError):  # The file leaves a field to the overrides, and so names no destination.
            filed = _composed(project, [word for word in words if key_of(word) not in DESTINATION])["model"]
        if not filed or _destination(filed) != _destination(model):
            del model["key_variable"]
    return config


def _destination(model: Config) -> tuple[str, str, str]:
    target = str(model.get("_target_"))
    provider = str(model.get("id")).partition(":")[0] if target.endswith("PydanticAIAgent") else ""
    return target, provider, host_of(str(model.get("base_url") or ""))


def _composed(project: Project, words: Sequence[str]) -> Config:
    inputs = _inputs(project) if all(map(CHOICE.fullmatch, words)) else None
    note = project.cache / "compositions" / f"{hash_json(words)}.json"
    if inputs and (kept := (read_cached(note, dict[str, str]) or {}).get(inputs)):
        check_files(project, words)
        return dict(json.loads(kept))
    from leadline.operations.config.hydra_calls import compose_afresh, files_used

    config = compose_afresh(project, words)
    if inputs and all(_is_own(project, name) for name in files_used(project, words)):
        with suppress(OSError, TypeError):  # The project may be read-only, and YAML holds more than JSON can.
            if json.loads(text := json.dumps(config)) == config and _inputs(project) == inputs:
                write_cached(note, dict[str, str], {inputs: text})
    return config


def _inputs(project: Project) -> str | None:
    """A hash of all that a composition rests on. None if it rests on more, or would copy a secret."""
    try:
        files = {**files_under(project.root / "conf"), "../params.yaml": project.root / "params.yaml"}
        texts = {name: path.read_text("utf-8") for name, path in files.items() if name.endswith(".yaml")}
    except (InputError, OSError, ValueError):
        return None
    settings = re.sub(r"(?m)^\s*#.*", "", "\n".join(texts.values()))
    if REACHES_OUT.search(settings) or split_secrets(settings)[1]:
        return None
    return hash_json([texts, code_hash(), version("hydra-core"), version("omegaconf")])


def _is_own(project: Project, name: str) -> bool:
    """Hydra also finds files beside `params.yaml`, and in installed packages."""
    return name == "params" or (project.root / "conf" / f"{name}.yaml").is_file()
