import pytest

from leadline.data.yaml_files import read_yaml
from leadline.testing import assert_gate
from tests.support.needs import REPOSITORY
from tests.support.projects import plain_project


@pytest.mark.parametrize("study", read_yaml(REPOSITORY / "params.yaml")["studies"])
def test_a_fresh_run_gives_the_accepted_baseline(study, tmp_path):
    assert_gate(study, project=plain_project(tmp_path).folder)
