"""Reads back what an export of the toy study wrote to MLflow."""

import os

from mlflow import MlflowClient

from leadline.tracking.mlflow.location import Location
from tests.support.toy import evaluate, run_cell


def ran(study, *cells):
    for cell in cells:
        run_cell(study, cell)
    return evaluate(study, *cells)


def client_of(study):
    return MlflowClient(Location.of(study.project).uri)


def runs_of(study):
    client = client_of(study)
    return client.search_runs([client.get_experiment_by_name(_name()).experiment_id])


def traces_of(study, run=None):
    client = client_of(study)
    experiment = client.get_experiment_by_name(_name()).experiment_id
    return client.search_traces(locations=[experiment], run_id=run and run.info.run_id, max_results=500)


def scores_of(traces, name="correct"):
    return {t.info.tags["case"]: a.value for t in traces for a in t.info.assessments if a.name == name}


def _name():
    return "/".join(filter(None, [os.environ.get("MLFLOW_EXPERIMENT_NAME"), "toy"]))
