"""Spares the tests work that they would repeat, with the same result, hundreds of times."""

import compileall
import gc
import os
import pickle
from pathlib import Path

import hydra
from hydra.core.global_hydra import GlobalHydra

from tests.support.needs import REPOSITORY

SEARCH_PATH = "hydra.searchpath="


def share_cache(folder, parts=("mounts", "mounted", "releases", "references", "harmonization")):
    """Let a project use what this worker's other projects have built. These parts are named by content."""
    cache = folder / ".leadline" / "cache"
    cache.mkdir(parents=True, exist_ok=True)
    for part in parts:
        shared = Path.home() / "shared-cache" / part  # Each worker has a temporary home.
        shared.mkdir(parents=True, exist_ok=True)
        (cache / part).symlink_to(shared)


def compile_source():
    """Under PYTHONDONTWRITEBYTECODE, every command that a test starts would compile Leadline again."""
    compileall.compile_dir(REPOSITORY / "src", quiet=2)


def collect_garbage_seldom():
    """The libraries that the tests import are a million objects, which each full collection would visit."""
    gc.freeze()
    gc.set_threshold(50_000, 20)


def remember_compositions():
    """Hydra takes a tenth of a second to compose, so it does so once for the same files and overrides.

    Call this before Leadline imports `compose`. Interpolations are resolved later, and so afresh.
    """
    compose, remembered = hydra.compose, {}

    def compose_once(name=None, overrides=(), return_hydra_config=False):
        overrides = list(overrides or ())
        root = _project_root()
        if root is None:
            return compose(name, overrides, return_hydra_config)
        files = (*root.glob("conf/**/*.yaml"), *root.glob("*.yaml"), *root.glob("*/*.yaml"))
        key = (
            name,
            tuple(word for word in overrides if not word.startswith(SEARCH_PATH)),
            frozenset((str(file.relative_to(root)), file.read_bytes()) for file in files if file.is_file()),
            # Only Hydra's own node says where the project is.
            return_hydra_config and (root, Path.cwd()),
        )
        if key not in remembered:
            remembered[key] = pickle.dumps(compose(name, overrides, return_hydra_config))
        return pickle.loads(remembered[key])

    hydra.compose = compose_once


def _project_root():
    """None if a test has set Hydra up for itself, as a user's own program would."""
    if not GlobalHydra.instance().is_initialized():
        return None
    sources = GlobalHydra.instance().config_loader().get_sources()
    conf = Path(next(source.path for source in sources if source.provider == "main"))
    return conf.parent if conf.name == "conf" and os.access(conf.with_name("params.yaml"), os.R_OK) else None
