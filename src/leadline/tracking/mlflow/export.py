"""Brings MLflow up to date with a study's results. MLflow is a view: the store is the record."""

import logging
import os
import re
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING

from leadline.core.disk.files import locked
from leadline.core.errors import LeadlineError
from leadline.core.evaluations import Evaluation
from leadline.core.privacy import without_passwords
from leadline.core.storage.project import Project
from leadline.tracking.mlflow.location import OFFLINE, Location
from leadline.tracking.mlflow.runs import cell_runs

if TYPE_CHECKING:
    from leadline.tracking.mlflow.writer import Writer

DEFAULTS = {
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # MLflow's own default waits for minutes on a server that is down.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
}

log = logging.getLogger(__name__)
_settings_lock = threading.Lock()


def export(evaluation: Evaluation, page: Path | None = None) -> int:
    """Give each cell one run, with the report's page if there is one, and return how many runs were written.

    A run that shows an earlier state of its cell is replaced. Raises `LeadlineError` if MLflow fails.
    """
    study = evaluation.study
    if not (runs := cell_runs(evaluation)):
        return 0
    with open_writer(study.project, study.config.name) as writer:
        writer.save_table_view([*study.headline.values()], [*study.factors()])
        kept, new = writer.write(runs)
        if page:
            for run in kept:
                writer.attach(run, page)
    return new


def pages(project: Project, study: str) -> dict[str, str]:
    """The addresses of a study's `table`, `traces`, `costs` and any `chart`, relative to MLflow's own."""
    with open_writer(project, study) as writer:
        return writer.pages()


@contextmanager
def open_writer(project: Project, study: str) -> Iterator["Writer"]:
    """A connection to the study's experiment, under a lock that lets one process of a project write."""
    location = Location.of(project)
    try:
        project.state.mkdir(parents=True, exist_ok=True)
        with _quiet_mlflow(), locked(project.state / "mlflow.lock"):
            from leadline.tracking.mlflow.writer import connect

            yield connect(project, study)
    except Exception as fault:  # MLflow lets those of SQLAlchemy, requests and each artifact store through.
        log.debug("The export failed", exc_info=True)
        raise LeadlineError(_explained(location, fault)) from None


@contextmanager
def _quiet_mlflow() -> Iterator[None]:
    """Keep MLflow silent and offline, then put the process's settings back for the user's own use of it."""
    with _settings_lock, ExitStack() as restore:
        for name in (DEFAULTS | OFFLINE).keys() - os.environ.keys():
            restore.callback(os.environ.pop, name, None)
        restore.callback(os.environ.update, {name: os.environ[name] for name in OFFLINE.keys() & os.environ})
        os.environ.update(DEFAULTS | dict(os.environ) | OFFLINE)
        import mlflow  # noqa: F401 (its first import sets the levels of its loggers)

        if "MLFLOW_LOGGING_LEVEL" not in os.environ:
            for logger in map(logging.getLogger, ("mlflow", "alembic")):
                restore.callback(logger.setLevel, logger.level)
                logger.setLevel(logging.CRITICAL)
        yield


def _explained(location: Location, fault: Exception) -> str:
    cause = str(fault).strip().partition("\n")[0][:400] or type(fault).__name__
    status = fault.get_http_status_code() if hasattr(fault, "get_http_status_code") else None
    if "database is locked" in cause:
        cure = "Close the program that is writing to it"
    elif "log_spans is not supported" in cause:
        cure = "Traces need a server of MLflow 3.4 or later"
    elif re.search(r"error code 413|413 Client Error", cause):
        cure = "One file or step is larger than the server's proxy takes, so have that limit raised"
    elif status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        cure = "Check your MLflow credentials, and that they have the permission EDIT on the experiment"
    elif location.database:
        cure = f"If {location.database} is damaged or of another MLflow version, move it away"
    else:
        cure = "Check MLFLOW_TRACKING_URI, and that the server is up"
    return without_passwords(
        f"The export to MLflow at {location.uri} failed: {cause}\n"
        f"No trial is lost. {cure}. Then repeat this command or run `leadline ui`; neither pays again."
    )
