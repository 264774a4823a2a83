import pytest

from tests.support import needs
from tests.support.holdout import HoldoutLab


@pytest.fixture
def lab(tmp_path):
    return HoldoutLab(tmp_path)


@pytest.fixture
def sandboxed_lab(lab, tmp_path_factory):
    """Its cache is shared, so that the sandbox's Python is built once."""
    needs.program("bwrap")
    cache = tmp_path_factory.getbasetemp() / "holdout-cache"
    cache.mkdir(exist_ok=True)
    lab.project.state.mkdir(exist_ok=True)
    lab.project.cache.symlink_to(cache)
    return lab
