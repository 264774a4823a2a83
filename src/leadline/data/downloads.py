"""Downloads that resume, are checked by hash, and can be shared between processes."""

import logging
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path

import requests
import tenacity

from leadline.core.disk.files import locked
from leadline.core.errors import InputError
from leadline.data import limits
from leadline.data.checksums import has_checksum
from leadline.data.text import too_large

log = logging.getLogger(__name__)

ATTEMPTS = 4
PAUSE_SECONDS = 0.5
TIMEOUT_SECONDS = (5, 60)
CHUNK = 64 * 1024


class ServerUnreachable(InputError):
    """The server did not answer, or failed. It may work later."""


class NotFound(InputError):
    """The server answered that it does not offer the file."""


def fetch_bytes(url: str) -> bytes:
    content = bytearray()
    with _get(url, {}) as response:
        for chunk in response.iter_content(CHUNK):
            content += chunk
            if len(content) > limits.TEXT_BYTES:
                raise too_large(url, limits.TEXT_BYTES)
    return bytes(content)


def download(
    url: str,
    target: Path,
    checksums: Collection[str],
    size: int | None = None,
    progress: Callable[[int], None] = lambda done: None,
) -> Path:
    """Make `target` a file that has one of the checksums, each written as `sha256:HEX` or `md5:HEX`.

    With no checksums, any whole file will do. `progress` is told how many bytes are on disk.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = Path(f"{target}.part")
    with locked(Path(f"{target}.lock")):
        if target.is_file():
            if has_checksum(target, checksums):
                return target
            log.warning("The cached copy of %s is damaged, so it is downloaded again.", url)
        # The second time is from the first byte, in case it was the part on disk that was wrong.
        for _ in range(2):
            _complete(url, partial, size or limits.TABLE_BYTES, progress)
            if has_checksum(partial, checksums):
                return partial.replace(target)
            partial.unlink()
    raise InputError(
        f"{url} arrived damaged twice: it lacks the checksum {min(checksums)}. Tell its publisher."
    )


def _complete(url: str, partial: Path, most: int, progress: Callable[[int], None]) -> None:
    """Keep resuming, for as long as attempts get further."""
    partial.touch()
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(ServerUnreachable),
        stop=tenacity.stop_after_attempt(ATTEMPTS),
        wait=tenacity.wait_exponential(PAUSE_SECONDS),
        reraise=True,
    )

    def get_past(furthest: int) -> bool:
        """Whether the file is whole. A broken transfer is a failure only if it got no further."""
        try:
            _resume(url, partial, most, progress)
        except ServerUnreachable:
            if partial.stat().st_size > furthest:
                return False
            raise
        return True

    try:
        while not retrying(get_past, partial.stat().st_size):
            log.debug("The download of %s broke off, and is resumed.", url)
    except ServerUnreachable as error:
        raise ServerUnreachable(f"{error} Run again to resume the download.") from None
    except OSError as error:
        raise InputError(f"{partial} cannot be written: {error.strerror}. Make room and run again.") from None


def _resume(url: str, partial: Path, most: int, progress: Callable[[int], None]) -> None:
    done = partial.stat().st_size
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={done}-"} if done else {})
    with _get(url, headers) as response:
        if response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return
        with partial.open("ab" if response.status_code == HTTPStatus.PARTIAL_CONTENT else "wb") as file:
            for chunk in response.iter_content(CHUNK):
                file.write(chunk)
                progress(file.tell())
                if file.tell() > most:
                    return


@contextmanager
def _get(url: str, headers: dict[str, str]) -> Iterator[requests.Response]:
    try:
        with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
            status = response.status_code
            if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.TOO_MANY_REQUESTS:
                raise ServerUnreachable(f"{url} answers {status} {response.reason}.")
            if not response.ok and status != HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                cure = "Check the address."
                if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                    cure = "It may be private, and Leadline sends no token. Download it yourself."
                raise NotFound(f"{url} answers {status} {response.reason}. {cure}")
            yield response
    except requests.RequestException as error:
        raise ServerUnreachable(
            f"{url} cannot be reached ({type(error).__name__}). Check the network."
        ) from None
