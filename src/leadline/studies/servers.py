"""Plans with a condition's MCP servers: their labels, and their tools without starting them each time."""

import threading
from collections.abc import Iterable
from pathlib import Path

from leadline.agents.mcp.specs import READER, Listing, ServerSpec
from leadline.agents.mcp.tools import ServerTool
from leadline.agents.sources import OwnProgram, hash_sources
from leadline.core.cells import Server
from leadline.core.conditions import Condition
from leadline.core.disk.cache import read_cached, write_cached
from leadline.core.errors import Impossible, InputError, TrialError
from leadline.core.grouping import repeated
from leadline.core.hashing import hash_json
from leadline.core.plans import AnyStudy
from leadline.core.programs import hash_programs
from leadline.core.records import Frozen
from leadline.core.storage.project import Project
from leadline.core.trials import Trial
from leadline.sandbox.libraries import installed_packages

ROOT_KEYWORDS = ("anyOf", "oneOf", "allOf")


class _Kept(Frozen):
    format: int = 1
    programs: str
    """A hash of the software that gave the listing."""
    listing: Listing


def server_label(server: Server, project: Project) -> str:
    """It changes with the server's source, programs and settings."""
    settings = server.model_dump(mode="json", include={"command", "environment", "url"})
    own = [settings, hash_sources(map(project.path, server.source))]
    digest = hash_json([*own, *filter(None, [_programs_hash(server, project)])])
    return "+".join(filter(None, [server.version or server.as_of, digest[:8]]))


def _programs_hash(server: Server, project: Project) -> str | None:
    """Where they are not installed, the store's last hash stands for them, so that the trials still open."""
    if not server.programs:
        return None
    left_out = (*server.source, *server.unkeyed)
    path = project.store.root / "servers" / f"{hash_json([server.programs, left_out])}.json"
    last = read_cached(path, str)
    if not all(project.path(each).exists() for each in server.programs):
        return last
    now = hash_programs(project, map(Path, server.programs), map(Path, left_out))
    return write_cached(path, str, now) if now and now != last else now


def server_tools(
    study: AnyStudy, name: str, server: Server, label: str, condition: Condition
) -> tuple[list[ServerTool], str]:
    """Its tools and its instructions, as they were at `label`.

    Raises:
        Impossible: The server has been edited since, and its listing of that time is not in the store.
    """
    project = study.project
    program = OwnProgram(project, server.command, list(map(Path, (*server.source, *server.programs))))
    for path in map(project.path, program.shown):
        if gold := study.gold_within(path):
            raise InputError(
                f"The server '{name}' lists {path}, and so could read the gold in {gold}. Move one."
            )
    spec = ServerSpec(name, server, label, program, condition)
    listing = _listing(study, spec)
    has_reader = listing.has_resources and READER.name not in listing.by_name()
    offered = [*listing.tools, *([READER] if has_reader else [])]
    names = [each.name for each in offered]
    if unknown := [each for each in server.tools if each not in names]:
        raise InputError(f"The server '{name}' has no tool {unknown[0]}. Choose from {', '.join(names)}.")
    tools = [ServerTool(spec, each, listing) for each in offered if each.name in (server.tools or names)]
    if not tools or (twice := repeated(tool.name for tool in tools)):
        raise InputError(
            f"The server '{name}' has {f'two tools called {twice[0]}' if tools else 'no tools'}."
        )
    return tools, listing.instructions


def require_usable_tools(trials: Iterable[Trial]) -> None:
    """Anthropic and OpenAI refuse a whole request if one tool's schema has such a keyword at its root."""
    for trial in trials:
        identity = trial.contestant.identity
        api = str(identity.get("protocol")).partition("/")[0]
        is_strict = api == "anthropic" or (api == "openai" and "endpoint" not in identity)
        for tool in trial.condition.tools if is_strict else ():
            if isinstance(tool, ServerTool) and (found := tool.parameters.keys() & ROOT_KEYWORDS):
                raise InputError(
                    f"The tool {tool.name} has `{min(found)}` at the root of its schema, which the API of "
                    f"{trial.contestant.model} refuses. Mend the schema, or list the server's other tools "
                    f"under `mcp.{tool.spec.name}.tools`."
                )


def _listing(study: AnyStudy, spec: ServerSpec) -> Listing:
    """It lies in the store, as the keys of an earlier version's trials cannot be made without it."""
    project, seen = (
        study.project,
        {
            key: value
            for key, value in spec.condition.identity().items()
            if key in ("mounts", "python", "network")
        },
    )
    path = project.store.root / "servers" / f"{hash_json([spec.label, seen])}.json"
    kept, folders = read_cached(path, _Kept), [project.path(each) for each in spec.config.programs]
    programs = hash_json([installed_packages(each) for each in folders])
    is_current = spec.label == server_label(spec.config, project)
    if kept and (kept.programs == programs or not is_current or not all(map(Path.exists, folders))):
        return kept.listing
    if not is_current:
        raise Impossible(f"the server '{spec.name}' is no longer at {spec.label}")
    spec.require_ready()
    from leadline.agents.mcp.sessions import open_session

    try:
        with open_session(spec, study.sandbox, threading.Event()) as session:
            listing = session.listing().model_copy(update={"has_resources": session.has_resources()})
    except TrialError as error:
        raise InputError(str(error)) from None
    if kept and (kept.listing.instructions, kept.listing.by_name()) == (
        listing.instructions,
        listing.by_name(),
    ):
        listing = kept.listing  # The tools' order is keyed, and a server may change it at will.
    return write_cached(path, _Kept, _Kept(programs=programs, listing=listing)).listing
