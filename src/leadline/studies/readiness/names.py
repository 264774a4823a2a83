"""Finds a name in an answer, whatever its case, accents and spacing."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache

from leadline.studies.readiness.answers import without_markup
from leadline.studies.readiness.whitelist import beside_name

_MARKS = str.maketrans(
    dict.fromkeys("‘’ʼ`´′", "'") | dict.fromkeys("“”", '"') | dict.fromkeys("‐‑‒–−", "-") | {"—": " - "}
)
_GAP = re.compile(r"(?<=\D)[ ,._-]+(?=\w)|(?<=\d)[ _-]+(?=\w)")


def beside_each_mention(answer: str, spellings: Sequence[str], asked: str) -> Iterator[str]:
    """For each place where the answer holds the name, the words that are not accounted for."""
    given = plain_name(answer)
    mention = _mention(tuple(spellings))
    if mention.fullmatch(given):
        yield ""
    for found in mention.finditer(given):
        # Another of its spellings in brackets is no rival.
        after = re.sub(rf"(?i) ?\((?:{mention.pattern})\)", "", given[found.end() :])
        yield beside_name(given[: found.start()], found[0], after, plain_name(asked))


@lru_cache(maxsize=4096)
def plain_name(text: str) -> str:
    letters = unicodedata.normalize("NFKD", without_markup(text).translate(_MARKS))
    return " ".join(re.sub("[\u0300-\u036f]", "", letters).replace("ß", "ss").replace("&", " and ").split())


@lru_cache(maxsize=4096)
def _mention(spellings: tuple[str, ...]) -> re.Pattern[str]:
    patterns = [
        _pattern(name) for each in sorted(spellings, key=len, reverse=True) if (name := plain_name(each))
    ]
    # Whole words only: `Nino 3` is not in `Nino 3.4`. A plural is found, and its ending left over.
    return re.compile(
        rf"(?<!\w)(?<!\d[.,])(?<!\w')(?!(?-i:a) [a-z]{{3}})(?:{'|'.join(patterns) or '(?!)'})"
        r"(?=(?:(?<=[a-z]{3})e?s)?(?!\w|(?<=\d)[.,]\d))",
        re.IGNORECASE,
    )


def _pattern(name: str) -> str:
    first, *rest = _GAP.split(re.sub(r"(?i)^the (?=\w)|(?<=\w)\.$", "", name))
    return "[ ,._-]+".join(map(re.escape, [first, *rest])) if first else re.escape(name)
