"""Text and JSON, in whichever encoding and with whichever line endings they were saved."""

import codecs
import gzip
import io
import json
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from leadline.core.errors import InputError
from leadline.data import limits
from leadline.data.notes import doubt, note

GZIP_MARK = b"\x1f\x8b"
CHUNK = limits.MEGABYTE
CURE = "Save it as UTF-8, or for a table give its `encoding` in a datapackage.json."
WESTERN = "cp1252"
OTHER_LATIN = ("cp1250", "cp1254", "cp1257")
"""What Excel writes in Central Europe, Turkey and the Baltic states. No byte tells them from Windows-1252."""


def read_text(path: Path, limit: int = limits.TEXT_BYTES) -> str:
    """A file's text, with `\\n` for every line ending."""
    with open_bytes(path) as file:
        content = file.read(limit + 1)
    if len(content) > limit:
        raise too_large(path, limit)
    return decode(content, path)


def read_start(path: Path, size: int = -1) -> str:
    """The first bytes of any file as text, with no refusal: what is not Unicode is replaced."""
    with path.open("rb") as file:
        start = file.read(size)
    return start.decode(json.detect_encoding(start), errors="replace")


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), path)


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedIOBase]:
    """Open a user's file, unpacking it if it is gzipped."""
    if not path.is_file():
        cause = "is not a file" if path.exists() else "does not exist"
        raise InputError(f"{path} {cause}. Check the path.")
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    with file:
        try:
            yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(GZIP_MARK) else file
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{path} is a damaged gzip file ({error}). Copy it again.") from None


def decode(content: bytes, where: object) -> str:
    return "".join(decoded(io.BytesIO(content), where))


def decoded(file: io.BufferedIOBase, where: object, encoding: str | None = None) -> Iterator[str]:
    """A file's text in pieces, with `\\n` for every line ending. `encoding` is the declared one."""
    chosen = encoding_of(file, where, encoding)
    file.seek(0)
    try:
        text = io.TextIOWrapper(file, chosen)  # type: ignore[type-var]
        while piece := text.read(CHUNK):
            require_text(piece, where)
            yield piece
    except LookupError:
        raise InputError(f"{where}: '{chosen}' is not an encoding. Use a name such as utf-8.") from None
    except UnicodeError:
        cause = "is declared as" if chosen == encoding else "starts as"
        raise InputError(f"{where} {cause} {chosen.upper()} but is damaged, or is not that. {CURE}") from None


def encoding_of(file: io.BufferedIOBase, where: object, declared: str | None) -> str:
    """A byte-order mark, the declaration, Unicode, then Windows-1252. Detectors misread short tables."""
    unicode = json.detect_encoding(file.read(4))
    if declared and unicode not in ("utf-8-sig", "utf-16", "utf-32"):
        return declared
    if unicode != "utf-8":
        return unicode
    try:
        for _ in codecs.iterdecode(_chunks(file), unicode):
            pass
    except UnicodeDecodeError:
        _doubt_western(_chunks(file), where)
        return WESTERN
    return unicode


def _doubt_western(chunks: Iterable[bytes], where: object) -> None:
    """Refuse what cannot be Windows-1252, and offer the code pages that would spell its words otherwise."""
    distinct = set[bytes]()
    for chunk in chunks:
        require_text(chunk.decode("latin-1"), where)
        distinct.update(word for word in re.findall(rb"[A-Za-z\x80-\xff]+", chunk) if not word.isascii())
    accented = b" ".join(distinct)
    if not accented.decode("utf-8", "ignore").encode(WESTERN, "ignore").isascii():
        raise InputError(f"{where} mixes UTF-8 with another encoding. Check its accents. {CURE}")
    # Western languages scatter their accents, so five in a row are another alphabet.
    if re.search("\ufffd|[À-ÿ]{5}", accented.decode(WESTERN, "replace")):
        raise InputError(f"{where} is in neither Unicode nor Windows-1252. {CURE}")

    def words(encoding: str) -> set[str]:
        return set(re.findall(r"\w{3,}", accented.decode(encoding, "replace")))

    fitting = [each for each in OTHER_LATIN if "\ufffd" not in accented.decode(each, "replace")]
    text = f"{where} is not UTF-8, so it is read as Windows-1252."
    if others := [each for each in fitting if words(each) - words(WESTERN)]:
        doubt(text, *({"encoding": each} for each in others), as_read={"encoding": WESTERN})
    else:
        note("encodings", text)


def _chunks(file: io.BufferedIOBase) -> Iterator[bytes]:
    file.seek(0)
    return iter(lambda: file.read(CHUNK), b"")


def require_text(text: str, where: object) -> None:
    if "\0" in text:
        raise InputError(f"{where} is not a text file: it holds NUL bytes. Save it as UTF-8 text.")


def too_large(where: object, limit: int) -> InputError:
    return InputError(f"{where} holds more than the limit of {limit // limits.MEGABYTE:,} MB. Split it.")


def parse_json_lines(text: str, where: object) -> dict[int, Any]:
    """The value on each line, by the line's number."""
    if text.lstrip().partition("\n")[0].strip() == "{" or text.lstrip().startswith("["):
        raise InputError(f"{where} is one JSON document. Write one object on each line: jq -c '.[]' does it.")
    lines = enumerate(text.split("\n"), start=1)
    return {number: parse_json(line, where, first_line=number) for number, line in lines if line.strip()}


def parse_json(text: str, where: object, first_line: int = 1) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        mapping = dict(pairs)
        if len(mapping) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            raise InputError(f"{where}: the key '{key}' is repeated in one object. Keep one.")
        return mapping

    too_deep = InputError(f"{where} is nested deeper than the limit of {limits.NESTING} levels. Flatten it.")
    if not text.strip():
        raise InputError(f"{where} is empty, and should hold JSON.")
    try:
        value = json.loads(text, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        place = f"{where}, line {first_line + error.lineno - 1}, column {error.colno}"
        cure = "JSON has double quotes, and no comments, ``` fences or commas after a last item."
        raise InputError(f"{place} is not valid JSON: {error.msg}. {cure}") from None
    except ValueError:
        raise InputError(f"{where} holds a number with thousands of digits. Put it in quotes.") from None
    except RecursionError:
        raise too_deep from None
    if _depth(value) > limits.NESTING:
        raise too_deep
    return value


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [item for item in level if isinstance(item, dict | list)]:
        depth += 1
        level = [inner for item in level for inner in (item.values() if isinstance(item, dict) else item)]
    return depth
