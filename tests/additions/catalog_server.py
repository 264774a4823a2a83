"""A small MCP server on standard streams, with a tool for each way to behave. It lists one tool a page."""

import json
import os
import subprocess
import sys
import time

count = 0


def counted():
    global count
    count += 1
    seen = os.path.exists("state")  # noqa: PTH110
    open("state", "w").close()  # noqa: PTH123
    return f"call {count}, state {seen}"


def look(paths):
    found = [path for path in paths if os.path.exists(path)]  # noqa: PTH110
    return json.dumps({"found": found, "keys": [name for name in os.environ if "KEY" in name]})


def hang(marker):
    subprocess.Popen(["sleep", marker], start_new_session=True)
    time.sleep(600)


TOOLS = {
    "count": counted,
    "look": look,
    "flood": lambda size: "x" * size,
    "hang": hang,
    "die": lambda: sys.exit("Out of luck."),
    "fail": lambda: {"content": [{"type": "text", "text": "No such table."}], "isError": True},
    "draw.map": lambda: {
        "content": [{"type": "image", "data": "AAAA", "mimeType": "image/png"}],
        "structuredContent": {"n": 1},
    },
}


def answer(method, params):
    if method == "initialize":
        about = {"serverInfo": {"name": "catalog", "version": "1"}, "instructions": "Count first."}
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, **about}
    if method == "tools/list":
        page, names = int(params.get("cursor") or 0), list(TOOLS)
        tool = {"name": names[page], "description": "A tool.", "inputSchema": {"type": "object"}}
        return {"tools": [tool], **({"nextCursor": str(page + 1)} if page + 1 < len(names) else {})}
    if method == "tools/call":
        result = TOOLS[params["name"]](**params.get("arguments") or {})
        return result if isinstance(result, dict) else {"content": [{"type": "text", "text": result}]}
    return None


print("Starting up.", flush=True)
time.sleep(float(os.environ.get("START_SECONDS", 0)))
for line in sys.stdin:
    if "id" in (message := json.loads(line)):
        result = answer(message["method"], message.get("params") or {})
        reply = {"result": result} if result else {"error": {"code": -32601, "message": "Not known."}}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
