"""An address that refuses every connection: a port that the tests hold and never listen on."""

import socket

_held = socket.socket()
_held.bind(("127.0.0.1", 0))
CLOSED = f"127.0.0.1:{_held.getsockname()[1]}"
