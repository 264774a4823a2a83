"""Checks the sandbox, keys, data and gold, and tries one exchange with a model."""

import os
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from leadline.core.agents import Agent
from leadline.core.cases import Case, Input
from leadline.core.conditions import Condition, Limits, Tool, ToolResult
from leadline.core.disk.files import locked, scratch_prefix
from leadline.core.errors import InputError, LeadlineError
from leadline.core.execution import Command, Sandbox
from leadline.core.phrases import counted
from leadline.core.plans import AnyStudy, first_trials
from leadline.core.records import Json, Outcome, Record, Usage
from leadline.core.running.attempts import RunContext
from leadline.core.running.budget import Ledger, lifetime_spend, rounded_up
from leadline.core.running.repricing import Priced
from leadline.core.running.runner import Job, Runner
from leadline.core.running.workspace import Workspace
from leadline.core.storage.project import Project
from leadline.core.storage.store import Store
from leadline.core.trials import AgentSpec, Trial
from leadline.operations.config.files import pipeline_studies
from leadline.operations.config.request import Request
from leadline.operations.config.selection import Selection, select
from leadline.operations.packing import paid_results
from leadline.operations.running import interruptible, warn_of_spend
from leadline.sandbox import open_sandbox
from leadline.studies.conditions import study_python
from leadline.studies.leaks import refuse_leaks
from leadline.tracking.commits import SHALLOW, Commits
from leadline.tracking.revisions import pushed_keys

READING = "4817"
SHORT_REPLY_TOKENS = 4096
LIMITS = Limits(turns=4, seconds=300)
# Providers cache no short prompt, so this one is padded to about 5,000 tokens.
PADDING = " ".join(map(str, range(2000)))
TASK = Input(
    system=f"This is a test of the connection. Ignore these numbers: {PADDING}",
    prompt="Work out the smallest prime above 200. Call read_gauge once with it, and reply with the reading.",
)


class Gauge(Tool):
    """Its reading is in no prompt, so an answer that holds it shows that a tool's output got through."""

    def __init__(self) -> None:
        self.name = "read_gauge"
        self.description = "Read the gauge that has this number."
        self.parameters = {
            "type": "object",
            "properties": {"number": {"type": "integer"}},
            "required": ["number"],
        }

    def run(self, arguments: Json, workspace: Workspace) -> ToolResult:
        return ToolResult(output=READING)


def try_once(agent: Agent, name: str, sandbox: Sandbox, ledger: Ledger) -> Record | None:
    """Its calls enter the ledger. The trial belongs to no study, so it is kept in no project's store."""
    if "max_tokens" in type(agent).model_fields and 2 * agent.worst_call_usd(TASK) > ledger.max_usd:
        # A call reserves its longest reply, which a small cap has no room for.
        longest = min(agent.model_dump()["max_tokens"] or SHORT_REPLY_TOKENS, SHORT_REPLY_TOKENS)
        agent = agent.model_copy(update={"max_tokens": longest})
    case = Case(id="doctor", input=TASK, reference=READING, group="doctor")
    trial = Trial(case, Condition(tools=(Gauge(),), limits=LIMITS), AgentSpec.of(agent, name))
    with tempfile.TemporaryDirectory(prefix=scratch_prefix()) as folder, interruptible():
        context = RunContext(Store(Path(folder)), sandbox, ledger)
        Runner(context, concurrency=1).run([Job(trial, {})])
        record = context.store.latest(trial.key)
        if context.stopped_by and not (record and isinstance(context.stopped_by, Exception)):
            raise context.stopped_by
        # A long transcript is read from the store, which is about to go.
        return record and Record.model_validate_json(record.model_dump_json())


FAILS_WITH_LEADLINE = (
    "import importlib.util as u, sys; "
    "sys.exit(u.find_spec('leadline') and 'It holds Leadline, and so its gold.')"
)


@dataclass(frozen=True)
class Checkup:
    state: Literal["ok", "note", "FAIL"]
    subject: str
    detail: str


def doctor(*overrides: str, project: Path | str = ".") -> list[Checkup]:
    """Check the sandbox, keys, data and gold. A failure is returned with its cure.

    It calls no model, unless the overrides give `model` and `max_usd`: then it makes one tiny exchange.

    Raises:
        InputError: There is no project, its `params.yaml` is bad, or `max_usd` comes without a model.
    """
    return list(_diagnose(Project.find(project), Request.parse(overrides)))


def _diagnose(project: Project, request: Request) -> Iterator[Checkup]:
    # LEADLINE_MAX_USD is for runs: a check that is otherwise free must not start to spend because it is set.
    buys = request.max_usd is not None
    if buys and not request.get("model"):
        raise InputError("max_usd pays for one exchange with a model. Name it, as in model=sonnet-5-5.")
    yield _sandbox(project, request.get("sandbox") or "auto")
    yield _versioning(project)
    if not buys:
        yield _key()
    yield _store(project)
    yield from _backup(project)
    for name in [named] if (named := request.get("study")) else pipeline_studies(project):
        try:
            selection = select(project, request.choosing(study=name))
            yield _data_and_gold(selection)
            yield from (Checkup("note", f"study {name}", note) for note in selection.study.notes())
            yield from (unready := list(_agents(selection)))
            yield from _python(selection.study)
            if buys and not unready:
                buys = False  # Once, however many studies there are.
                yield from _exchange(selection, Ledger.open(project.store, request.budget))
        except LeadlineError as error:
            yield Checkup("FAIL", f"study {name}", str(error))


def _sandbox(project: Project, choice: str) -> Checkup:
    try:
        sandbox = open_sandbox(choice, project.cache)
        if sandbox.refusal:
            return Checkup("FAIL", "sandbox", sandbox.refusal)
    except InputError as error:
        return Checkup("FAIL", "sandbox", str(error))
    if sandbox.name == "none":
        return Checkup("note", "sandbox", "switched off, so agents can read the gold and your files")
    return Checkup("ok", "sandbox", f"{sandbox.name} starts")


def _versioning(project: Project) -> Checkup:
    if not shutil.which("git"):
        return Checkup("FAIL", "git and DVC", "git is not on PATH. Install it.")
    if not any((folder / ".git").exists() for folder in (project.home, *project.home.parents)):
        return Checkup("FAIL", "git and DVC", "DVC needs a git repository. Run `git init`.")
    if not project.dvc_root:
        return Checkup("FAIL", "git and DVC", "This is not a DVC project. Run `dvc init`.")
    if Commits(project.home).is_shallow:
        return Checkup("note", "git and DVC", SHALLOW)
    return Checkup("ok", "git and DVC", "set up")


def _key() -> Checkup:
    for name in filter(os.environ.get, ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")):
        return Checkup("ok", "keys", f"{name} is set")
    return Checkup("note", "keys", "Offline agents need none. For Claude models, set ANTHROPIC_API_KEY.")


def _store(project: Project) -> Checkup:
    store = project.store
    try:
        with locked(project.state / "doctor.lock"):
            pass
    except InputError as error:
        return Checkup("FAIL", "store", str(error))
    spend = lifetime_spend(store.ledgers)
    if damaged := store.damaged():
        cure = "Restore them from a backup. Otherwise the next run looks in DVC's data, then runs them again."
        return Checkup("FAIL", "store", f"{len(damaged)} results are damaged, such as {damaged[0]}. {cure}")
    return Checkup("ok", "store", f"${spend.usd:.4f} spent, {spend.unsettled_calls} calls unsettled")


def _backup(project: Project) -> Iterator[Checkup]:
    if not (paid := list(paid_results(project.store))):
        return
    pushed, unpushed = pushed_keys(project)
    local = [same for same in paid if same[0].key not in pushed]
    usd = sum(record.outcome.spent_usd for same in local for record in same)
    if local:
        cure = "Run `dvc repro`, commit, and `dvc push`. `dvc remote add -d NAME URL` adds a remote."
        yield Checkup(
            "note", "backup", f"${usd:.4f} in {counted(len(local), 'trial')} exists only on this disk. {cure}"
        )
    else:
        yield Checkup("ok", "backup", "every paid trial is in a DVC remote")
    if unpushed:
        detail = "Some commits' packs are in no remote. `dvc push --all-commits` pushes those that are here."
        yield Checkup("note", "backup", detail)


def _data_and_gold(selection: Selection) -> Checkup:
    study = selection.study
    trials = [next(first_trials(study, cell)) for cell in selection.cells]
    for mount in (mount for trial in trials for mount in trial.condition.mounts):
        mount.folder()
    refuse_leaks(study, trials)
    hashes = ", ".join(f"{name} {digest[:10]}" for name, digest in study.hashes().items())
    return Checkup("ok", f"study {study.config.name}", f"{len(study.checked_cases)} cases; {hashes}")


def _agents(selection: Selection) -> Iterator[Checkup]:
    for name, agent in {cell.contestant.model: cell.contestant.agent for cell in selection.cells}.items():
        try:
            if agent:
                agent.check_ready()
        except InputError as error:
            yield Checkup("FAIL", f"model {name}", str(error))


def _exchange(selection: Selection, ledger: Ledger) -> Iterator[Checkup]:
    contestant = selection.cells[0].contestant
    agent, subject = contestant.agent, f"model {contestant.model}"
    if not isinstance(agent, Priced):
        yield Checkup("note", subject, "Leadline calls no model for it, so there is no exchange to try.")
        return
    with closing(selection.study.sandbox) as sandbox:
        record = try_once(agent, contestant.model, sandbox, ledger)
    warn_of_spend(ledger)
    if not record or (ledger.needed_usd and not record.outcome.transcript):
        needed = max(rounded_up(2 * ledger.needed_usd), 0.01)
        yield Checkup("FAIL", subject, f"Nothing was bought. The exchange needs max_usd={needed:g}.")
        return
    outcome = record.outcome
    if not any(step.kind == "model" for step in outcome.transcript):
        # An unsettled call can use up the cap, which then hides why that call was lost.
        lost = [step.text for step in outcome.transcript if ledger.needed_usd]
        yield Checkup("FAIL", "key", " ".join(["No reply came.", *lost[-1:], outcome.reason]))
        return
    yield Checkup("ok", "key", f"accepted, and {outcome.answered_by or 'the model'} replied")
    yield _tools(outcome)
    yield _thinking(outcome, contestant.effort)
    yield _caching(outcome.usage)
    yield _price(record)
    if ignored := record.environment.get("unsupported"):
        yield Checkup("note", subject, f"These settings are not supported, and were left out: {ignored}")


def _tools(outcome: Outcome) -> Checkup:
    if outcome.status != "finished":
        return Checkup("FAIL", "tools", f"The exchange did not finish: {outcome.reason}")
    if not any(step.kind == "tool" and not step.failed for step in outcome.transcript):
        return Checkup("FAIL", "tools", "The model made no sound tool call. Its server may not offer tools.")
    if READING not in outcome.answer.replace(",", ""):
        return Checkup("FAIL", "tools", "The model called the tool, but its answer lacks the tool's output.")
    return Checkup("ok", "tools", "the model called a tool, and answered with its output")


def _thinking(outcome: Outcome, effort: str) -> Checkup:
    if any(step.details.get("reasoning") for step in outcome.transcript):
        return Checkup("ok", "thinking", f"shown at effort={effort}")
    detail = f"None was shown at effort={effort}. A model may hide it, or skip it for so easy a task."
    return Checkup("note", "thinking", detail)


def _caching(usage: Usage) -> Checkup:
    if usage.cache_read_tokens:
        return Checkup("ok", "caching", f"{usage.cache_read_tokens:,} tokens were read from the cache")
    detail = "No token was read from a cache, so each turn may pay in full for the turns before it."
    return Checkup("note", "caching", detail)


def _price(record: Record) -> Checkup:
    usage, price = record.outcome.usage, record.environment.get("price")
    if not usage.tokens:
        return Checkup("note", "price", "The endpoint reports no token counts.")
    rates = "the list price"
    if isinstance(price, dict):
        rates = f"your price per million ({', '.join(f'{name} ${rate:g}' for name, rate in price.items())})"
    tokens = f"{usage.tokens - usage.output_tokens:,} tokens in and {usage.output_tokens:,} out"
    return Checkup("ok", "price", f"${usage.usd:.4f} for {tokens}, at {rates}")


def _python(study: AnyStudy) -> Iterator[Checkup]:
    if not (python := study_python(study)) or study.sandbox.refusal:
        return
    command = Command(["python", "-c", FAILS_WITH_LEADLINE])
    with tempfile.TemporaryDirectory(prefix=scratch_prefix()) as folder:
        done = study.sandbox.run(command, Path(folder), Condition(python=python), 120, threading.Event())
    if done.exit_code:
        yield Checkup("FAIL", "python", f"{python.folder} cannot be used. {done.stderr.strip()[-500:]}")
    else:
        packages = counted(len(python.packages), "package")
        yield Checkup("ok", "python", f"{python.folder} starts, with {packages}; label {python.label}")
