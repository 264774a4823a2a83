#!/usr/bin/env python
"""leadline-tool [NAME [JSON]]: call one of the condition's tools, or list them all.

Arguments given as - are read from standard input. The exit status is 1 if the call failed.
"""

import json
import os
import sys
import urllib.error
import urllib.parse
import urllib.request


def main() -> int:
    name, arguments = [*sys.argv[1:], "", ""][:2]
    url = f"{os.environ['LEADLINE_URL']}/tools/{urllib.parse.quote(name)}".rstrip("/")
    body = sys.stdin.buffer.read() if arguments == "-" else arguments.encode()
    try:
        with urllib.request.urlopen(url, body) as response:
            result = json.load(response)
    except urllib.error.HTTPError as refusal:
        print(f"leadline-tool {name}: {json.load(refusal)['error']['message']}", file=sys.stderr)
        return 1
    print(result["output"] if name else json.dumps(result, indent=2))
    return int(bool(name) and result["failed"])


if __name__ == "__main__":
    sys.exit(main())
