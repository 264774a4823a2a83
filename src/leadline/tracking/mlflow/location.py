"""Where MLflow keeps a project's runs, and how its pages are served. Nothing here imports MLflow."""

import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import quote, unquote

from leadline.core.errors import InputError, LeadlineError
from leadline.core.storage.project import Project

OFFLINE = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
SQLITE = "sqlite:///"
DATABASE_SCHEME = re.compile(r"(sqlite|postgresql|mysql|mssql)(\+\w+)?|file")


@dataclass(frozen=True)
class Location:
    uri: str
    artifacts: Path
    """The folder for the runs' files. Unused if the runs go to a server, which has its own."""

    @classmethod
    def of(cls, project: Project) -> "Location":
        uri = os.environ.get("MLFLOW_TRACKING_URI") or sqlite_uri(project.state / "mlflow.db")
        if uri.startswith(SQLITE) and not uri.startswith(f"{SQLITE}/"):
            # A relative path would put the database in the throwaway copy of `dvc exp run --temp`.
            uri = f"{sqlite_uri(project.home)}/{uri.removeprefix(SQLITE)}"
        return cls(uri, project.state / "mlflow-artifacts")

    @property
    def is_server(self) -> bool:
        """All but a database or a folder is one, since plugins add schemes such as SageMaker's `arn:`."""
        scheme, colon, _ = self.uri.partition(":")
        return not DATABASE_SCHEME.fullmatch(scheme) if colon else scheme == "databricks"

    @property
    def database(self) -> Path | None:
        """The SQLite file, if the runs are in one."""
        if not self.uri.startswith(SQLITE):
            return None
        return Path(unquote(self.uri.removeprefix(SQLITE).partition("?")[0]))

    @property
    def is_in_project(self) -> bool:
        """Whether it is the project's own database, which moves and is copied with the project."""
        state, home = (folder.resolve() for folder in self.artifacts.parents[:2])
        return bool(self.database and {state, home} & set(self.database.resolve().parents))


def sqlite_uri(path: Path) -> str:
    return SQLITE + re.sub(r"[%?]", lambda sign: quote(sign[0]), str(path))


HOST = "127.0.0.1"
START_SECONDS = 300
STOP_SECONDS = 20
# MLflow's pages hold an assistant that calls any coding client or model key it finds. It gets none.
MODEL_VARIABLE = re.compile(r"ANTHROPIC|OPENAI|CLAUDE|CODEX|API_KEY")
VIEWING_ONLY = {
    "PATH": os.devnull,
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
}


def free_port(wanted: int = 0) -> int:
    """The wanted port, or for 0 any that is free."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, wanted))
        except OSError as error:
            raise InputError(
                f"Port {wanted} cannot be used ({error.strerror}). Name another with --port, or 0 for any."
            ) from None
        return int(probe.getsockname()[1])


@contextmanager
def serving(location: Location, port: int, log: Path) -> Iterator["subprocess.Popen[bytes]"]:
    """Start `mlflow server`, yield it once it answers, and end it on the way out."""
    inherited = {name: value for name, value in os.environ.items() if not MODEL_VARIABLE.search(name)}
    # The URI goes in the environment, as a command line would show its password to other users.
    environment = inherited | OFFLINE | VIEWING_ONLY | {"MLFLOW_BACKEND_STORE_URI": location.uri}
    command = [sys.executable, "-P", "-m", "mlflow", "server", f"--host={HOST}", f"--port={port}"]
    command += ["--workers=1", f"--artifacts-destination={location.artifacts}"]
    with log.open("wb") as output:
        server = subprocess.Popen(
            command, cwd=log.parent, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
    try:
        deadline = time.monotonic() + START_SECONDS
        while not _answers(port):
            if server.poll() is not None or time.monotonic() > deadline:
                raise LeadlineError(f"MLflow's server did not start. {log} says why.")
            time.sleep(0.2)
        yield server
    finally:
        server.terminate()  # It passes the signal on to its web server.
        try:
            server.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            server.kill()


def _answers(port: int) -> bool:
    with closing(HTTPConnection(HOST, port, timeout=5)) as connection:
        try:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
        except (OSError, HTTPException):
            return False
