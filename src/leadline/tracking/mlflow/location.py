"""Where MLflow keeps a project's runs. Nothing here imports MLflow."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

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
