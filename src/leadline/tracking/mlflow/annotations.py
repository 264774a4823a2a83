"""What people add to runs and traces in MLflow, and how it is carried over to their successors."""

import copy
import tempfile

from mlflow import MlflowClient
from mlflow.entities import Assessment, Run, TraceInfo
from mlflow.tracing.client import TracingClient

from leadline.tracking.mlflow.runs import COMMIT, NAME
from leadline.tracking.mlflow.spans import SOURCE

REPLACED = "replaced"
"""The tag of a trace that shows no current result, but could not be deleted."""
OWN_RUN_TAGS = {"partial", COMMIT, "mlflow.runName", "mlflow.user"}
OWN_FILES = {"results.json", "failed_checks.txt", "parameters", "index.html"}
OWN_TRACE_TAGS = {
    "study",
    "model",
    "effort",
    "condition",
    "case",
    "repeat",
    "status",
    "run",
    "trial",
    REPLACED,
}


def carry_to_run(client: MlflowClient, old: Run, new_id: str) -> None:
    """Copy a run's added tags, description, name and files. MLflow keeps the description in a tag."""
    new = client.get_run(new_id)
    for key, value in old.data.tags.items():
        if not (key.startswith("leadline.") or key in OWN_RUN_TAGS or key in new.data.tags):
            client.set_tag(new_id, key, value, synchronous=True)
    if old.data.tags.get(NAME, old.info.run_name) != old.info.run_name:
        client.update_run(new_id, name=old.info.run_name)
    for file in client.list_artifacts(old.info.run_id):
        if file.path not in OWN_FILES:
            with tempfile.TemporaryDirectory() as folder:
                client.download_artifacts(old.info.run_id, file.path, folder)
                client.log_artifacts(new_id, folder)


def is_annotated(trace: TraceInfo) -> bool:
    return bool(_added_tags(trace)) or any(map(_is_added, trace.assessments))


def carry_to_trace(client: TracingClient, old: TraceInfo, new_id: str) -> None:
    """Copy a trace's added tags and assessments, notes among them. What is there already is skipped."""
    new = client.get_trace_info(new_id)
    for key, value in _added_tags(old).items():
        if key not in new.tags:
            client.set_trace_tag(new_id, key, value)
    there = {_identity(each): each.assessment_id for each in new.assessments}
    new_ids = {each.assessment_id: there.get(_identity(each)) for each in old.assessments}
    # An assessment comes after the one that it overrides.
    for added in sorted(filter(_is_added, old.assessments), key=lambda each: each.create_time_ms or 0):
        if _identity(added) not in there:
            twin = copy.copy(added)
            twin.assessment_id, twin.valid, twin.overrides = None, True, new_ids.get(added.overrides)
            new_ids[added.assessment_id] = client.log_assessment(new_id, twin).assessment_id


def _added_tags(trace: TraceInfo) -> dict[str, str]:
    return {
        key: value
        for key, value in trace.tags.items()
        if not (key in OWN_TRACE_TAGS or key.startswith(("mlflow.trace", "mlflow.artifactLocation")))
    }


def _is_added(assessment: Assessment) -> bool:
    """One of ours that was edited counts as added."""
    is_edited = assessment.last_update_time_ms != assessment.create_time_ms
    return is_edited or assessment.source.source_id != SOURCE.source_id


def _identity(assessment: Assessment) -> tuple[object, ...]:
    """The same on a trace and on its successor."""
    if not _is_added(assessment):
        return (assessment.name,)
    return assessment.name, assessment.source.source_id, assessment.span_id, assessment.create_time_ms
