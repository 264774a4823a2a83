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
from leadline.data.notes import note

# UTF-32 comes first, because its little-endian mark starts with that of UTF-16.
BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
GZIP_MARK = b"\x1f\x8b"
# Western languages scatter their accents. Whole words of such bytes suggest another alphabet.
OTHER_ALPHABET = re.compile(rb"[\xc0-\xff]{5}|(?:[\x81-\x83][\x40-\xff]){3}|[\x81\x8d\x8f\x90\x9d]")
UTF8_ACCENT = re.compile(rb"[\xc2\xc3][\x80-\xbf]|\xe2[\x80-\xbf]{2}")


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
    return start.decode(unicode_encoding(start), errors="replace")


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
    encoding = unicode_encoding(content)
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError:
        text = content.decode(fallback_encoding(encoding, [content], where))
    require_text(text, where)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def unicode_encoding(start: bytes) -> str:
    """The Unicode encoding that a file's first bytes point to. Paid keys hold text that is decoded by it."""
    for mark, encoding in BYTE_ORDER_MARKS.items():
        if start.startswith(mark):
            return encoding
    even, odd = start[:1000:2], start[1:1000:2]
    for padding, letters, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if padding.count(0) > len(padding) / 2 and letters.count(0) <= len(letters) / 20:
            return encoding
    return "utf-8"


def fallback_encoding(failed: str, chunks: Iterable[bytes], where: object) -> str:
    """The encoding of content that `failed` could not decode: Windows-1252, with a note, or an InputError.

    charset-normalizer is offered no other. Given the choice, it misreads some UTF-8 and some Windows-1252.
    """
    from charset_normalizer import from_bytes

    cure = "Save it as UTF-8."
    if failed != "utf-8":
        raise InputError(f"{where} starts as {failed.removesuffix('-sig').upper()} but is damaged. {cure}")
    for chunk in chunks:
        require_text(chunk.decode("latin-1"), where)
        if UTF8_ACCENT.search(chunk):
            raise InputError(f"{where} mixes UTF-8 with another encoding. Check its accents. {cure}")
        # Asked about every file, the library refuses Western tables that are full of symbols such as €.
        if OTHER_ALPHABET.search(chunk) and not from_bytes(chunk, threshold=1.0, cp_isolation=["cp1252"]):
            raise InputError(f"{where} is in neither Unicode nor Windows-1252. {cure}")
    note("encodings", f"{where} is not UTF-8, so it is read as Windows-1252.")
    return "cp1252"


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
