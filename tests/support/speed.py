"""Spares the tests work that they would repeat, with the same result, hundreds of times."""

import compileall
import gc
import io
import os
import pickle
import shutil
import tempfile
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import cloudpickle
import httpcore2
import hydra
import pytest
from hydra.conf import RuntimeConf
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from omegaconf import OmegaConf

from tests.support.needs import REPOSITORY

SEARCH_PATH = "hydra.searchpath="
BARE_HYDRA = {
    "searchpath": [],
    "overrides": {"hydra": [], "task": []},
    "runtime": RuntimeConf(),
    "job": {
        "name": "leadline",
        "env_copy": [],
        "override_dirname": "",
        "config_name": "",
        "config": {"override_dirname": {"kv_sep": "=", "item_sep": ",", "exclude_keys": []}},
    },
}
"""The keys of Hydra's own node that it reads or writes while it composes."""


def share_cache(folder, parts=("mounts", "mounted", "releases", "references", "harmonization")):
    """Let a project use what this worker's other projects have built. These parts are named by content."""
    cache = folder / ".leadline" / "cache"
    cache.mkdir(parents=True, exist_ok=True)
    for part in (*parts, "outlines", "sound"):
        shared = Path.home() / "shared-cache" / part  # Each worker has a temporary home.
        shared.mkdir(parents=True, exist_ok=True)
        (cache / part).symlink_to(shared)


def keep_each_release_once():
    """Projects that share their cache of releases also share the work of taking a snapshot of one."""
    from leadline.studies.readiness import sources

    take, remembered = sources.take_snapshot, {}

    def take_once(release, objects):
        # Notes name the source's path, and only a local release has a memo, which is named by content.
        if not (objects.cache / "releases").is_symlink() or release.notes or not hasattr(release, "memo"):
            return take(release, objects)
        if (key := (release.memo.name, repr(release.extract))) not in remembered:
            snapshot = take(release, objects)
            contents = {name: objects.path(name).read_bytes() for name in snapshot.stored.names()}
            remembered[key] = snapshot, contents
        snapshot, contents = remembered[key]
        for name, content in contents.items():
            objects.add(name, partial(Path.write_bytes, data=content))
        return snapshot

    sources.take_snapshot = take_once


def draw_each_figure_once():
    """A figure takes a third of a second, and the reports of small studies have many in common."""
    from leadline.report import writing

    render, remembered = writing.render, {}

    def render_once(figure):
        try:
            key = cloudpickle.dumps(
                (figure.draw, figure.size)
            )  # The function, with the values that it draws.
        except (TypeError, pickle.PicklingError):
            return render(figure)
        if key not in remembered:
            remembered[key] = render(figure)
        return remembered[key]

    writing.render = render_once


def start_repositories_once():
    """`dvc init` is a process that takes a second, and writes the same files in every new project."""
    from leadline.operations import init

    start = init._start_repositories

    @cache
    def started():
        (folder := Path(tempfile.mkdtemp(dir=Path.home())) / "project").mkdir()
        start(folder)
        return folder

    def copy_repositories(folder):
        for name in (".git", ".dvc"):
            shutil.copytree(started() / name, folder / name, dirs_exist_ok=True)

    init._start_repositories = copy_repositories


def quick_only(values, *quick):
    """Parameters of a whole-project journey. All but these are left to `make test-slow`."""
    assert all(value in values for value in quick)
    return [value if value in quick else pytest.param(value, marks=pytest.mark.slow) for value in values]


def compile_source():
    """Under PYTHONDONTWRITEBYTECODE, every command that a test starts would compile Leadline again."""
    compileall.compile_dir(REPOSITORY / "src", quiet=2)


def collect_garbage_seldom():
    """The libraries that the tests import are a million objects, which each full collection would visit."""
    gc.freeze()
    gc.set_threshold(50_000, 20)
    gc.enable()


def skip_waiting_for_the_disk():
    """Only a power cut can tell. A killed process loses nothing that it wrote."""
    os.fsync = lambda descriptor: None


def load_certificates_once():
    """Each HTTP client would parse the machine's certificates, though no test's client speaks TLS."""
    httpcore2.default_ssl_context = cache(httpcore2.default_ssl_context)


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
            remembered[key] = pickle.dumps(compose_quickly(name, overrides, return_hydra_config))
        return pickle.loads(remembered[key])

    def compose_quickly(name, overrides, return_hydra_config):
        """Most of the time goes into Hydra's own node, which is then dropped. Any error is the full one's."""
        if not return_hydra_config:
            with suppress(Exception), patch.dict(ConfigStore.instance().repo["hydra"]):
                ConfigStore.instance().store("config", BARE_HYDRA, group="hydra")
                return compose(name, overrides)
        return compose(name, overrides, return_hydra_config)

    hydra.compose = compose_once


def parse_each_config_once():
    """OmegaConf parses YAML in pure Python, and most projects hold the same files."""
    load, remembered = OmegaConf.load, {}

    def load_once(file):
        if not isinstance(file, io.TextIOBase):
            return load(file)
        if (text := file.read()) not in remembered:
            file.seek(0)
            remembered[text] = pickle.dumps(load(file))
        return pickle.loads(remembered[text])

    OmegaConf.load = staticmethod(load_once)


def _project_root():
    """None if a test has set Hydra up for itself, as a user's own program would."""
    if not GlobalHydra.instance().is_initialized():
        return None
    sources = GlobalHydra.instance().config_loader().get_sources()
    conf = Path(next(source.path for source in sources if source.provider == "main"))
    return conf.parent if conf.name == "conf" and os.access(conf.with_name("params.yaml"), os.R_OK) else None
