"""One attempt at one trial, from an empty folder to a stored record."""

import errno
import logging
import os
import platform
import threading
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from leadline.core.agents import Agent, is_offline
from leadline.core.errors import (
    CRASHED,
    InputError,
    LimitReached,
    NoText,
    RunStopped,
    StartAfresh,
    TrialError,
    is_own_exception,
)
from leadline.core.execution import Sandbox
from leadline.core.hashing import IGNORED_NAMES
from leadline.core.records import REPLAYED, Json, Outcome, Record, Status
from leadline.core.running.budget import Ledger
from leadline.core.running.repricing import Priced, repriced_steps
from leadline.core.running.workspace import COST_LIMIT, ReusableSteps, Workspace
from leadline.core.storage.store import Store
from leadline.core.trials import Trial

MAX_OUTPUT_FILES = 1000

log = logging.getLogger(__name__)


@dataclass
class RunContext:
    """What every attempt of one run shares."""

    store: Store
    sandbox: Sandbox
    ledger: Ledger
    stop: threading.Event = field(default_factory=threading.Event)
    stopped_by: BaseException | None = None
    awaits_replies: bool = False
    """The run is stopping, and lets its paid calls end first, since they are billed either way."""
    environment: Json = field(default_factory=dict)
    """Recorded with each trial."""

    def halt(self, cause: BaseException) -> None:
        if not self.stopped_by:
            # After any other cause, the process is about to be killed or can save nothing.
            self.awaits_replies = isinstance(cause, KeyboardInterrupt | RunStopped | InputError)
            self.stopped_by = cause
        self.stop.set()

    def attempt(
        self,
        trial: Trial,
        agent: Agent,
        labels: Mapping[str, str],
        *,
        redo: int = 0,
        replay: ReusableSteps | None = None,
    ) -> Record:
        """Run the trial and store what happened. Needs the key's lock.

        Args:
            redo: How many of its results this attempt is to replace.
            replay: The same trial on another release, whose replies it may reuse.
        """
        steps = self.store.paid_steps(trial.key, redo)
        is_own = any(step.kind == "model" and REPLAYED not in step.details for step in steps)
        past = replay if replay and not is_own else ReusableSteps(steps) if steps else None
        if past and isinstance(agent, Priced):
            # Whether the cost limit is reached follows from the present price.
            limit = "" if past.limit.startswith(COST_LIMIT) else past.limit
            past = replace(past, steps=repriced_steps(agent, past.steps), limit=limit)
        try:
            return self._attempt(trial, agent, labels, redo, past)
        except StartAfresh as cause:
            log.info("Trial %s starts afresh. %s", trial.key[:12], cause)
            return self._attempt(trial, agent, labels, redo, None)

    def _attempt(
        self, trial: Trial, agent: Agent, labels: Mapping[str, str], redo: int, past: ReusableSteps | None
    ) -> Record:
        for mount in trial.condition.mounts:
            mount.folder()  # Built before the clock starts, as it is not the agent's work.
        started = time.time()
        with self.store.attempt(trial.key, redo=redo, afresh=not past) as (folder, save_step):
            workspace = Workspace(
                key=trial.key,
                folder=folder,
                condition=trial.condition,
                sandbox=self.sandbox,
                ledger=self.ledger,
                repeat=trial.repeat,
                trusted=is_offline(agent.role),
                stop=self.stop,
                # An agent that starts afresh has no use for the reply.
                awaits_reply=lambda: self.awaits_replies and getattr(agent, "resumes", True),
                save_step=save_step,
                past=past,
            )
            workspace.environment |= {"redo": redo} if redo else {}
            if isinstance(agent, Priced):
                workspace.environment["price"] = agent.stated_price()
            with workspace.cleanup:
                status, answer, reason = self._play(trial, agent, workspace)
                seconds = workspace.seconds
            if status != "error" and (hosts := _never_reached(workspace)):
                status, answer, reason = (
                    "error",
                    "",
                    f"No allowed host could be reached ({hosts}). Check the network.",
                )
            outcome = Outcome(
                status=status,
                answer=answer,
                reason=reason,
                seconds=round(seconds, 4),
                files=self._keep_outputs(workspace, trial.task.outputs),
                transcript=tuple(workspace.transcript),
                usage=workspace.usage,
                turns=workspace.turns,
                tool_calls=sum(step.kind == "tool" for step in workspace.transcript),
            )
            record = Record(
                key=trial.key,
                keyed=trial.keyed,
                labels=dict(labels),
                outcome=outcome,
                started=started,
                environment={
                    **_versions(),
                    **self.environment,
                    "folder": folder.name,
                    **workspace.environment,
                },
            )
            self.store.save(record)
        if record.outcome.crashed:
            log.warning("The agent crashed, which counts as wrong. See `leadline show %s`.", trial.key[:12])
        return record

    def _play(self, trial: Trial, agent: Agent, workspace: Workspace) -> tuple[Status, str, str]:
        try:
            answer = agent.run(trial.briefed(), workspace)
            if not isinstance(answer, str):
                raise NoText(f"The agent returned {type(answer).__name__}, not text.")
            return "finished", answer, ""
        except StartAfresh:
            raise
        except LimitReached as limit:
            replies = [step.text for step in workspace.transcript if step.kind == "model" and step.text]
            return "limit", replies[-1] if replies else "", str(limit)
        except (RunStopped, InputError) as stop:
            self.halt(stop)
            return "error", "", str(stop)
        except NoText as crash:
            return "finished", "", f"{CRASHED}{crash}"
        except TrialError as error:
            return "error", "", str(error)
        except (Exception, SystemExit) as crash:
            if isinstance(crash, OSError) and crash.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            log.debug("The agent crashed", exc_info=True)
            reason = f"{type(crash).__name__}: {crash}"
            if _is_the_users(agent) and is_own_exception(crash):
                return "finished", "", CRASHED + reason
            return "error", "", reason

    def _keep_outputs(self, workspace: Workspace, patterns: tuple[str, ...]) -> dict[str, str]:
        if not patterns:
            return {}
        names = sorted(
            name
            for name in _plain_files(workspace.folder)
            if any(fnmatchcase(name, each) for each in patterns)
        )
        if len(names) > MAX_OUTPUT_FILES:
            workspace.note(f"Only {MAX_OUTPUT_FILES} of {len(names)} output files were kept.")
            # Keep named outputs first, then the shallowest files, so that clutter cannot push out an answer.
            names.sort(key=lambda name: (name not in patterns, name.count("/")))
            names = sorted(names[:MAX_OUTPUT_FILES])
        return {name: self.store.keep_file(workspace.folder / name) for name in names}


def _is_the_users(agent: Agent) -> bool:
    """It runs the user's code. A library that fails under a shipped agent is not that agent's fault."""
    module = type(agent).run.__module__
    return module == "leadline.agents.function" or not module.startswith("leadline.")


def _never_reached(workspace: Workspace) -> str:
    """The hosts that the condition lists by name, if the agent tried them and no allowed host answered."""
    logs: list[Any] = [step.details.get("network") for step in workspace.transcript]
    tried = [
        each for decisions in logs if isinstance(decisions, list) for each in decisions if each.get("allowed")
    ]
    if not workspace.condition.network or any(each.get("reached", True) for each in tried):
        return ""
    listed = {entry.partition(":")[0] for entry in workspace.condition.network.allow}
    return ", ".join(sorted({each["host"] for each in tried} & listed))


def _plain_files(folder: Path) -> Iterator[str]:
    """Links are never followed: one made in the sandbox could point at the gold outside."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in IGNORED_NAMES]
        for path in (Path(parent, name) for name in names):
            name = path.relative_to(folder).as_posix()
            if not path.is_symlink() and path.is_file() and os.access(path, os.R_OK) and name.isprintable():
                yield name


@cache
def _versions() -> Json:
    return {
        "python": platform.python_version(),
        **{name: version(name) for name in ("leadline", "duckdb", "pandas")},
    }
