"""Tells what people added in MLflow from what an export wrote, and carries it to a successor."""

import copy
import re
import tempfile

from mlflow import MlflowClient
from mlflow.entities import Assessment, Run, TraceInfo
from mlflow.tracing.client import TracingClient
from mlflow.utils.validation import MAX_TAG_VAL_LENGTH

from leadline.core.hashing import hash_text
from leadline.tracking.mlflow.runs import COMMIT, NAME
from leadline.tracking.mlflow.spans import FAMILY, SOURCE

DESCRIPTION = "mlflow.note.content"
SEAL = re.compile(r"\n\n<!-- leadline (\d+) (\w+) -->")
"""It follows our part of a description with that part's length and hash. MLflow does not show it."""
CAUSE_TAGS = ("cause", "why")
NEWER_TRACE_TAGS = {"mark", *CAUSE_TAGS}
"""On a trace with no `FAMILY`, these are a person's."""
REPLACED = "replaced"
"""The tag of a trace that shows no current result, but could not be deleted."""
OWN_RUN_TAGS = {"partial", COMMIT, "mlflow.runName", "mlflow.user"}
OWN_FILES = {"results.json", "failed_checks.txt", "parameters", "index.html"}
OWN_TRACE_TAGS = {
    *("study", "model", "effort", "condition", "case", "repeat", "status", "run", "trial"),
    *("replayed", REPLACED),
}


def with_our_text(description: str, text: str) -> str:
    """The description with `text` in place of our part. A part that a person edited has become theirs."""
    for seal in reversed(list(SEAL.finditer(description))):
        start = max(seal.start() - int(seal[1]), 0)
        if hash_text(description[start : seal.start()]).startswith(seal[2]):
            description = description[:start] + description[seal.end() :]
    seal_text = f"\n\n<!-- leadline {len(text)} {hash_text(text)[:8]} -->"
    theirs = description.strip()
    if not text or seal_text in theirs:
        return theirs
    both = f"{text}{seal_text}\n\n{theirs}".rstrip()
    return both if len(both) <= MAX_TAG_VAL_LENGTH else theirs


def carry_to_run(client: MlflowClient, old: Run, new_id: str) -> None:
    """Copy a run's added tags, description, name and files. MLflow keeps the description in a tag."""
    new = client.get_run(new_id)
    tags = dict(old.data.tags)
    theirs, there = with_our_text(tags.pop(DESCRIPTION, ""), ""), new.data.tags.get(DESCRIPTION, "")
    if theirs and not with_our_text(there, ""):
        both = f"{there}\n\n{theirs}".strip()
        fitting = both if len(both) <= MAX_TAG_VAL_LENGTH else theirs
        client.set_tag(new_id, DESCRIPTION, fitting, synchronous=True)
    for key, value in tags.items():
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
    own = OWN_TRACE_TAGS | (NEWER_TRACE_TAGS if FAMILY in trace.trace_metadata else set())
    return {
        f"your_{key}" if key in NEWER_TRACE_TAGS else key: value
        for key, value in trace.tags.items()
        if not (key in own or key.startswith(("leadline.", "mlflow.trace", "mlflow.artifactLocation")))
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
