"""Where MLflow keeps a project's runs, and a look at them that needs no import of MLflow."""

import os
import re
import sqlite3
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

from leadline.core.storage.project import Project

OFFLINE = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
SQLITE = "sqlite:///"
ARTIFACT_PATHS = (("experiments", "artifact_location"), ("runs", "artifact_uri"), ("trace_tags", "value"))
TAGS_OF_RUNS = """
    SELECT runs.run_uuid, runs.status, tags.key, tags.value
    FROM experiments JOIN runs USING (experiment_id) JOIN tags USING (run_uuid)
    WHERE experiments.name = ? AND experiments.lifecycle_stage = 'active' AND runs.lifecycle_stage = 'active'
"""
EXTENT = "leadline.extent"
"""`whole`, or for a part of a cell `partial`, and `set apart` once its scores have other names."""


@dataclass(frozen=True)
class LoggedRun:
    id: str
    finished: bool
    tags: Mapping[str, str]

    @property
    def extent(self) -> str:
        return self.tags.get(EXTENT, "whole")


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
        return self.uri.startswith(("http://", "https://"))

    @property
    def database(self) -> Path | None:
        """The SQLite file, if the runs are in one."""
        if not self.uri.startswith(SQLITE):
            return None
        return Path(unquote(self.uri.removeprefix(SQLITE).partition("?")[0]))

    def stamp(self) -> str:
        """It changes whenever the runs do. It is empty if that cannot be told, as on a server."""
        if not (self.database and self.database.is_file()):
            return ""
        files = filter(Path.exists, (self.database, Path(f"{self.database}-wal")))
        return repr([self.uri, *((each.stat().st_ctime_ns, each.stat().st_size) for each in files)])

    def follow_move(self) -> None:
        """MLflow keeps artifacts' absolute paths. Point them into this project, if it was moved or copied."""
        if not (
            self.database
            and self.database.is_file()
            and self.database.is_relative_to(self.artifacts.parents[1])
        ):
            return
        here, ending = self.artifacts.as_uri(), "/".join(self.artifacts.parts[-2:])
        with (
            suppress(sqlite3.Error),
            closing(sqlite3.connect(self.database, timeout=1)) as database,
            database,
        ):
            places = database.execute("SELECT artifact_location FROM experiments").fetchall()
            for old in {place.rpartition("/")[0] for (place,) in places} - {here}:
                for table, column in ARTIFACT_PATHS if old.endswith(ending) else ():
                    moved = f"? || substr({column}, {len(old) + 1}) WHERE substr({column}, 1, {len(old)}) = ?"
                    database.execute(f"UPDATE {table} SET {column} = {moved}", [here, old])

    def peek(self, experiment: str) -> list[LoggedRun]:
        """The experiment's runs, if they are in an SQLite file that can be read now."""
        if self.database is None:
            return []
        read_only = f"{self.database.as_uri()}?mode=ro"
        try:
            with closing(sqlite3.connect(read_only, timeout=1, uri=True)) as database:
                rows = database.execute(TAGS_OF_RUNS, [experiment]).fetchall()
        except sqlite3.Error:
            return []
        runs: dict[tuple[str, str], dict[str, str]] = {}
        for run_id, status, key, value in rows:
            runs.setdefault((run_id, status), {})[key] = value
        return [LoggedRun(run_id, status == "FINISHED", tags) for (run_id, status), tags in runs.items()]


def sqlite_uri(path: Path) -> str:
    return SQLITE + re.sub(r"[%?]", lambda sign: quote(sign[0]), str(path))


def experiment_name(study: str) -> str:
    """The study's name, after any MLFLOW_EXPERIMENT_NAME, which keeps projects apart on a shared server."""
    return "/".join(filter(None, [os.environ.get("MLFLOW_EXPERIMENT_NAME"), study]))
