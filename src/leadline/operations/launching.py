"""Hands a sweep's jobs to a Hydra launcher, such as joblib or Slurm. They share the store and the ledger."""

import logging
import re
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig

from leadline.core.errors import Impossible, InputError, LeadlineError
from leadline.core.privacy import SECRET_NAME, URL_WITH_PASSWORD
from leadline.core.running.budget import Ledger, require_shared_locks
from leadline.core.running.runner import POLL_SECONDS, note_awaited
from leadline.core.storage.project import Project
from leadline.operations.config.composition import hydra_of, hydra_settings, quoted, search_path
from leadline.operations.config.files import Config
from leadline.operations.config.request import Request
from leadline.operations.config.selection import select_all
from leadline.operations.running import Display, interruptible, no_display, run_missing

JOB_SETTINGS = (
    "hydra.job.chdir=false",
    # Hydra would log to standard output, and log each request's URL, which may hold a password.
    "hydra/hydra_logging=none",
    "hydra/job_logging=none",
    # Jobs that share a terminal print lines, as their bars would overwrite each other.
    "++hydra.job.env_set.TTY_COMPATIBLE='0'",
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sweep:
    """A command's overrides, parted into those that select trials and those that say where they run."""

    request: Request
    hydra: Request
    settings: Config | None = None
    """The `hydra` node, if it names a launcher. Otherwise the jobs run in this process."""

    @classmethod
    def read(cls, project: Project, request: Request, *, multirun: bool) -> "Sweep":
        hydra = Request(tuple(each for each in request.overrides if re.match(r"hydra[./]", each.key)))
        own = request.without(*(each.key for each in hydra.overrides))
        if not multirun:
            if hydra.overrides:
                raise InputError(f"{hydra.overrides[0].key} is a setting for sweeps. Add -m.")
            return cls(own, hydra)
        if len(hydra.jobs()) > 1:
            raise InputError("A sweep has one launcher. Quote a value that holds commas: \"key='a,b'\".")
        settings = hydra_settings(project, own.jobs()[0].updated(hydra))
        if not settings["sweeper"]["_target_"].endswith(".BasicSweeper"):
            raise InputError("Only Hydra's basic sweeper is supported, as a study plans its trials ahead.")
        listed = (f"{key}={values}" for key, values in (settings["sweeper"]["params"] or {}).items())
        own = replace(own, overrides=Request.parse(listed).updated(own).overrides)
        if settings["launcher"]["_target_"].endswith(".BasicLauncher"):
            return cls(own, hydra)
        _refuse_secrets(request, settings)
        return cls(own, hydra, settings)


def _refuse_secrets(request: Request, settings: Config) -> None:
    exposed = [
        *filter(SECRET_NAME.search, [*settings["job"]["env_copy"], *settings["job"]["env_set"]]),
        *(each.key for each in request.overrides if URL_WITH_PASSWORD.search(each.text)),
    ]
    if exposed:
        raise InputError(
            f"Hydra would write the secret in {exposed[0]} to the sweep's files. Leave it out and export it "
            "in your shell: jobs inherit the environment."
        )


@dataclass(frozen=True)
class SweepJob:
    """Runs one job's trials. Scoring and tracking are left to the process that launched it."""

    project: Project
    ledger: Path
    max_usd: float
    display: Display = no_display

    def __call__(self, _config: object) -> None:
        self.ledger.touch()  # Tells the launching process that a job got this far.
        try:
            selections = select_all(
                self.project, Request.parse(HydraConfig.get().overrides.task), running=True
            )
            run_missing(selections, Ledger(self.ledger, self.max_usd), self.display)
        except Impossible:
            return  # The launching process has said why.


def launch(project: Project, sweep: Sweep, ledger: Ledger, display: Display = no_display) -> None:
    assert sweep.settings
    if sweep.settings["launcher"]["_target_"].endswith(".SlurmLauncher"):
        require_shared_locks(project.store.root)
    overrides = [*JOB_SETTINGS, *sweep.request.updated(sweep.hydra).for_hydra(), search_path(project)]
    folder = sweep.settings["sweep"]["dir"]
    if folder.startswith("multirun/${now:"):  # Hydra's default, which git does not ignore.
        folder = project.state / "sweeps" / ledger.path.stem
        overrides.append(f"hydra.sweep.dir={quoted(folder)}")
    log.info("Launching %d jobs. Their files are under %s.", len(sweep.request.jobs()), folder)
    on_submitit = "submitit" in sweep.settings["launcher"]["_target_"]
    try:
        with interruptible(partial(_stop_jobs, ledger)), _seeing_jobs_out() if on_submitit else nullcontext():
            _multirun(SweepJob(project, ledger.path, ledger.max_usd, display), overrides)
    except LeadlineError:
        raise
    except Exception as failure:
        cause = _gist(failure)
        if not ledger.path.exists():
            raise InputError(f"No job started. Check the settings under hydra.launcher. {cause}") from None
        log.warning("A job ended early, and its finished trials are kept. %s", cause)
    log.info("The jobs spent $%.4f in all.", ledger.spend().usd)


def _stop_jobs(ledger: Ledger, *_: object) -> None:
    """A launcher kills its jobs at Ctrl-C, so that is held back until their replies are in."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        ledger.close()
        if count := ledger.calls_in_flight():
            note_awaited(count)
        while ledger.calls_in_flight():
            time.sleep(POLL_SECONDS)
    finally:
        ledger.abandon()
    raise KeyboardInterrupt


def _multirun(job: SweepJob, overrides: list[str]) -> None:
    with hydra_of(job.project) as hydra:
        hydra.multirun("config", job, overrides)


@contextmanager
def _seeing_jobs_out() -> Iterator[None]:
    """Hydra's submitit launcher returns at the first failed job, or on Ctrl-C, while the others spend on.

    It keeps its jobs to itself, so the call that submits them is made to wait for them all, or cancel them.
    """
    import submitit

    class Executor(submitit.AutoExecutor):
        def map_array(self, *arguments: Any) -> list[submitit.Job[Any]]:
            jobs = super().map_array(*arguments)
            try:
                for job in jobs:
                    job.wait()
            except KeyboardInterrupt:
                for job in jobs:
                    job.cancel(check=False)
                raise
            return jobs

    original = submitit.AutoExecutor
    submitit.AutoExecutor = Executor  # type: ignore[misc]
    try:
        yield
    finally:
        submitit.AutoExecutor = original  # type: ignore[misc]


def _gist(failure: Exception) -> str:
    """Launchers quote whole logs and tracebacks, which the job's own files hold too."""
    head, traceback, rest = str(failure).partition("Traceback (most recent call last)")
    lines = re.findall(r"^[\w.]+(?:Error|Interrupt)\b.*", rest, re.MULTILINE)[-1:] if traceback else []
    return " ".join(lines or head.splitlines()[:3]) or type(failure).__name__
