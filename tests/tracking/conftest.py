import shutil

import pytest

from leadline.tracking.mlflow.export import pages
from leadline.tracking.mlflow.location import Location
from tests.support.toy import toy_study


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    project = toy_study(tmp_path_factory.mktemp("empty")).project
    pages(project, "another")
    return Location.of(project).database


@pytest.fixture
def study(tmp_path, empty_database):
    study = toy_study(tmp_path)
    study.project.state.mkdir(exist_ok=True)
    shutil.copy(empty_database, study.project.state)
    return study
