"""The floor: the SDK, plain bubblewrap and one synced line for each trial. No limits, ledger or scores.

python bare_loop.py QUESTIONS OUTPUT CONCURRENCY
"""

import asyncio
import json
import os
import sys
import tempfile
from asyncio.subprocess import DEVNULL, PIPE, STDOUT
from pathlib import Path

from anthropic import AsyncAnthropic

SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
REQUEST = {"model": "scripted", "max_tokens": 1024, "tools": [{"name": "bash", "input_schema": SCHEMA}]}
SANDBOX = [
    *("bwrap", "--unshare-all", "--die-with-parent", "--clearenv", "--setenv", "PATH", "/usr/bin"),
    *("--ro-bind", "/usr", "/usr", "--ro-bind-try", "/etc/alternatives", "/etc/alternatives"),
    *(word for name in ("bin", "lib", "lib64") for word in ("--symlink", f"usr/{name}", f"/{name}")),
    *("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"),
]


async def bash(command: str, folder: str) -> str:
    argv = [*SANDBOX, "--bind", folder, "/workspace", "--chdir", "/workspace", "bash", "-c", command]
    process = await asyncio.create_subprocess_exec(*argv, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT)
    return (await process.communicate())[0].decode()


async def converse(client: AsyncAnthropic, prompt: str, folder: str) -> list[dict]:
    messages = [{"role": "user", "content": prompt}]
    while True:
        async with client.messages.stream(**REQUEST, messages=messages) as stream:
            reply = await stream.get_final_message()
        messages.append({"role": "assistant", "content": [block.to_dict() for block in reply.content]})
        if (call := reply.content[-1]).type != "tool_use":
            return messages
        output = await bash(call.input["command"], folder)
        result = {"type": "tool_result", "tool_use_id": call.id, "content": output}
        messages.append({"role": "user", "content": [result]})


async def main(questions: Path, output: Path, concurrency: int) -> None:
    client, waiting = AsyncAnthropic(), iter(questions.read_text().splitlines())

    async def work() -> None:
        for line in waiting:
            with tempfile.TemporaryDirectory() as folder:
                messages = await converse(client, json.loads(line)["input"], folder)
            print(json.dumps(messages), file=log, flush=True)
            os.fsync(log.fileno())

    with output.open("w") as log:
        await asyncio.gather(*(work() for _ in range(concurrency)))


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])))
