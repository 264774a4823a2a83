"""What a stored trial handed in. Nothing that an agent wrote can make these functions fail."""

import re
from pathlib import Path

from leadline.core.errors import InputError
from leadline.core.records import Record
from leadline.core.storage.store import Store
from leadline.data.text import decode, parse_json
from leadline.studies.harmonization.bundles import Reading, read_bundle
from leadline.studies.harmonization.curation import Curation
from leadline.studies.harmonization.mappings.entries import Entry, as_entry
from leadline.studies.harmonization.programs import BUNDLE, MAPPING, SCRIPT, Program

CURATOR = "curator"
HARMONIZER = "harmonizer"
SINGLE_CALL = "single-call"
EXECUTION = "execution"

LARGEST_TEXT = 5_000_000
FENCE = re.compile(r"^```[ \t]*(\w*)[^\n]*\n(.*?)^```[ \t]*$", re.DOTALL | re.MULTILINE)


def bundle_of(record: Record, store: Store, identifier: str, curation: Curation | None = None) -> Reading:
    if BUNDLE not in record.outcome.files:
        return Reading(faults=(f"no {BUNDLE} was written",))
    content = _parsed(_text(store.file(record.outcome.files[BUNDLE])))
    return (
        Reading(faults=(f"{BUNDLE} is not JSON",))
        if content is None
        else read_bundle(content, identifier, curation)
    )


def mapping_of(stage: str, record: Record, store: Store, identifier: str) -> Entry | None:
    if stage == SINGLE_CALL:
        content = _parsed(fenced(record.outcome.answer, "json"))
    else:
        digest = record.outcome.files.get(MAPPING)
        content = _parsed(_text(store.file(digest))) if digest else None
    if isinstance(content, list):
        own = [each for each in content if as_entry(each).get("dataset_identifier") == identifier] or content
        content = own[0] if len(own) == 1 else None
    return content if isinstance(content, dict) else None


def program_of(stage: str, record: Record, store: Store) -> Program | None:
    if stage == SINGLE_CALL:
        sources = {SCRIPT: fenced(record.outcome.answer, "python", "py", "python3")}
    else:
        files = record.outcome.files
        sources = {name: _text(store.file(files[name])) for name in files if name.endswith(".py")}
    return {name: text for name, text in sources.items() if text is not None} if sources.get(SCRIPT) else None


def _text(path: Path) -> str | None:
    try:
        return decode(path.read_bytes(), path) if path.stat().st_size <= LARGEST_TEXT else None
    except InputError:
        return None


def _parsed(text: str | None) -> object:
    try:
        return parse_json(text, "") if text else None
    except InputError:
        return None


def fenced(reply: str, *languages: str) -> str | None:
    """The last code block in one of these languages."""
    blocks = [
        text for language, text in FENCE.findall(reply.replace("\r\n", "\n")) if language.lower() in languages
    ]
    return blocks[-1] if blocks else None
