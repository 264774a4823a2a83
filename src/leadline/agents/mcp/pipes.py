"""Runs a server's command in the sandbox, and carries the SDK's messages over its standard streams."""

import os
import tempfile
import threading
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import CancelledError, Future, wait
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Any

import anyio
from anyio.from_thread import BlockingPortal
from mcp import types
from mcp.shared.message import SessionMessage

from leadline.agents.coding_clis.programs import describe_exit
from leadline.agents.mcp.specs import ServerSpec
from leadline.core.disk.files import remove_folder
from leadline.core.disk.scratch import scratch_prefix
from leadline.core.errors import InputError
from leadline.core.execution import Command, Completed, Sandbox
from leadline.core.records import Json
from leadline.sandbox.backends.output import LONGEST_LINE

LIFETIME_SECONDS = 30 * 86_400
KEPT_BYTES = 4000
GONE = (anyio.BrokenResourceError, anyio.ClosedResourceError, CancelledError, RuntimeError)


class SandboxedServer:
    """It has a folder of its own, so no state passes from one trial to the next."""

    def __init__(self, spec: ServerSpec, sandbox: Sandbox, portal: BlockingPortal) -> None:
        self._spec, self._sandbox, self._portal = spec, sandbox, portal
        self._feed, self._writing = os.pipe()
        os.set_blocking(self._writing, False)
        self._arriving, self._arrived = anyio.create_memory_object_stream[SessionMessage | Exception](64)
        self._stop = threading.Event()
        self._ending: Future[Completed] = Future()
        self._asked: types.RequestId | None = None

    @contextmanager
    def running(self, decisions: list[Json]) -> Iterator[None]:
        folder = Path(tempfile.mkdtemp(prefix=scratch_prefix(), dir=self._spec.program.project.state))
        thread = threading.Thread(target=self._run, args=(folder,), daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._stop.set()
            self._portal.call(self._arrived.close)
            thread.join()
            remove_folder(folder)
            decisions += [] if self._ending.exception() else self._ending.result().network

    @asynccontextmanager
    async def transport(self) -> AsyncIterator[tuple[Any, Any]]:
        sending, sent = anyio.create_memory_object_stream[SessionMessage](0)

        async def write() -> None:
            async for each in sent:
                if isinstance(each.message, types.JSONRPCRequest):
                    self._asked = each.message.id
                rest = each.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n"
                with suppress(BrokenPipeError):
                    while rest:
                        await anyio.wait_writable(self._writing)
                        rest = rest[os.write(self._writing, rest) :]

        try:
            async with anyio.create_task_group() as tasks, sending, sent:
                tasks.start_soon(write)
                yield self._arrived, sending
                tasks.cancel_scope.cancel()
        finally:
            os.close(self._writing)

    def describe_end(self) -> str:
        """How it ended, if it has."""
        if not wait([self._ending], 1).done:
            return ""
        if isinstance(fault := self._ending.exception(), InputError):
            raise fault
        if fault:
            return str(fault)
        return f"It {describe_exit(self._ending.result())}"

    def _run(self, folder: Path) -> None:
        program, variable = self._spec.program, self._spec.config.token_variable
        command = Command(
            program.argv,
            environment=self._spec.config.environment | ({variable: self._spec.token} if variable else {}),
            programs=program.folders,
            on_line=self._take,
            feed=self._feed,
            keep_bytes=KEPT_BYTES,
        )
        try:
            self._ending.set_result(
                self._sandbox.run(command, folder, self._spec.condition, LIFETIME_SECONDS, self._stop)
            )
        except Exception as fault:
            self._ending.set_exception(fault)
        os.close(self._feed)
        with suppress(*GONE):
            self._portal.call(self._arriving.close)

    def _take(self, line: str) -> None:
        """A line that is no message, such as a stray print, is passed over."""
        if not line.startswith("{"):
            return
        try:
            message = types.jsonrpc_message_adapter.validate_json(line, by_name=False)
        except ValueError:
            if len(line) < LONGEST_LINE // 4 or self._asked is None:
                return
            text = f"The result is over {LONGEST_LINE // 2**20} MB, and was dropped. Ask for less."
            error = types.ErrorData(code=types.INVALID_PARAMS, message=text)
            message = types.JSONRPCError(jsonrpc="2.0", id=self._asked, error=error)
        with suppress(*GONE):
            self._portal.call(self._arriving.send, SessionMessage(message))
