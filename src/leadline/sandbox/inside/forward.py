"""Forwards loopback ports to unix sockets, then becomes the command.

Arguments: a JSON object from port to socket path, then the command.
"""

import json
import os
import signal
import socket
import sys
import threading
from contextlib import suppress


def copy(source: socket.socket, target: socket.socket) -> None:
    try:
        while chunk := source.recv(2**16):
            target.sendall(chunk)
        ended = socket.SHUT_WR
    except OSError:
        ended = socket.SHUT_RDWR
    with suppress(OSError):
        target.shutdown(ended)


def join(one: socket.socket, other: socket.socket) -> None:
    """Copy both ways until both have ended."""
    back = threading.Thread(target=copy, args=(other, one), daemon=True)
    back.start()
    copy(one, other)
    back.join()


def forward(client: socket.socket, path: str) -> None:
    with client, socket.socket(socket.AF_UNIX) as service, suppress(OSError):
        service.connect(path)
        join(client, service)


def serve(listener: socket.socket, path: str) -> None:
    with suppress(OSError):
        while True:
            threading.Thread(target=forward, args=(listener.accept()[0], path), daemon=True).start()


def main() -> None:
    ports = json.loads(sys.argv[1])
    listeners = {socket.create_server(("127.0.0.1", int(port))): path for port, path in ports.items()}
    if os.fork() == 0:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        os.closerange(0, 3)
        for listener, path in listeners.items():
            threading.Thread(target=serve, args=(listener, path)).start()
        return
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvp(sys.argv[2], sys.argv[2:])
    except OSError as error:
        print(f"{sys.argv[2]}: {error.strerror}", file=sys.stderr)
        sys.exit(127)


if __name__ == "__main__":
    main()
