"""Whether an answer gives a name: whole, chosen, and not as a part of a longer one."""

import calendar
import re
import unicodedata

from leadline.studies.readiness.answers import ASIDE, without_markup

_MARKS = str.maketrans(
    dict.fromkeys("‘’ʼ`´′", "'") | dict.fromkeys("“”", '"') | dict.fromkeys("‐‑‒–−", "-") | {"—": " - "}
)
_CLAUSE_END = re.compile(r"[()\[\];]|,\s|\s-\s|\.\s+(?=[A-Z][a-z]+ [a-z])")
_RIVAL_BEFORE = re.compile(
    r"\b(?:or|not|non|than|versus|vs|except|ahead of|followed by|instead of|maybe|perhaps|possibly|then"
    r"|runner-up|second|tied with)\b|(?:\band|&)\s*$|\w\s?/\s?$",
    re.IGNORECASE,
)
_RIVAL_AFTER = re.compile(
    r"[^(;]{0,20}\bor \w|\s*[(,;]\s*(?:or|maybe|perhaps|possibly|tied with) \w|\s?/\s?\w", re.IGNORECASE
)
_SECOND_NAME = re.compile(r",? (?:and|&) [A-Z\d]")
_NAMING = re.compile(
    r"(?:.*(?:\b(?:is|was|were|are|i\.e\.|aka|as|namely|in|at|called|named)|[:=]))?\W*", re.IGNORECASE
)
LABELS = frozenset(
    {"the", "a", "an", "it", "it's", "its", "in", "at", "on", "is", "was", "of", "answer", "no"}
    | {"site", "station", "plot", "well", "core", "line", "region", "area", "zone", "tow", "cast", "cruise"}
    | {"vessel", "ship", "rv", "fv", "mv", "rrs", "fsv", "noaa", "month", "year", "sample", "group"}
    | {"species", "genus", "family", "taxon", "class", "type"}
)
"""Words that say what a name is, and are no part of it."""
QUALIFIERS = re.compile(
    r"(north|south|east|west)+(ern)?|new|old|upper|lower|inner|outer|central|great(er)?|lesser"
)
_EPITHET = re.compile(r"[a-z]{3,}(us|um|is|ae|ii|ax|ens|ata|ica|osa|ans)\.?")
_CALENDAR = {name.lower(): "month" for name in (*calendar.month_name, *calendar.month_abbr)} | {
    name.lower(): "weekday" for name in calendar.day_name
}


def names(answer: str, reference: str, asked: str = "") -> bool | None:
    """Whole words only, whatever their case, accents and spacing: `Nino 3` is not in `Nino 3.4`.

    None if the answer holds the reference without choosing it, as in `A or B`, `B (A was lower)` and
    `North-East` for `North`. A word of the question, `asked`, may stand beside it, as in `Lake Tahoe`.
    """
    wanted, given = plain_name(reference), plain_name(answer)
    if not wanted or wanted.casefold() == given.casefold().removesuffix("."):
        return bool(wanted)
    words = "[ -]".join(map(re.escape, re.split("[ -]", wanted)))
    labels = LABELS | set(re.findall(r"\w+", plain_name(asked).lower()))
    verdict: bool | None = False
    for found in re.finditer(rf"(?<!\w)(?<!\d[.,])(?<!\w'){words}(?!\w|[.,]\d)", given, re.IGNORECASE):
        before, after = given[: found.start()], given[found.end() :]
        may_be_article = found[0] == "a" or (found[0] == "A" and not before)
        if may_be_article and re.match(r" (?!(is|was|had|has|with)\b)[a-z]", after):
            continue
        if _is_chosen(before, found[0], after) and not _is_longer(before, found[0], after, labels):
            return True
        verdict = None
    return verdict


def plain_name(text: str) -> str:
    letters = unicodedata.normalize("NFKD", without_markup(text).translate(_MARKS))
    return " ".join(re.sub("[\u0300-\u036f]", "", letters).replace("ß", "ss").split())


def _is_chosen(before: str, name: str, after: str) -> bool:
    if _RIVAL_BEFORE.search(ASIDE.sub("", before)) or _RIVAL_AFTER.match(after) or _SECOND_NAME.match(after):
        return False
    (*earlier, lead), (rest, *later) = _CLAUSE_END.split(before), _CLAUSE_END.split(after)
    others = [each.strip(" .") for each in (*earlier, *later)]
    is_list = (
        len(others) > 1
        and not ASIDE.search(before + after)
        and all(len(each.split()) <= 2 for each in others)
    )
    if (is_list and not (lead + rest).strip(" .")) or any(_is_sibling(each, name) for each in others):
        return False
    if not any(each.strip() for each in earlier):
        return True
    # Further on it must be what its own clause names, as in `Northern anchovy (Engraulis mordax)`.
    is_aside = before.count("(") > before.count(")")
    return (
        not (is_aside and rest.strip(" ."))
        and bool(_NAMING.fullmatch(lead))
        and not re.match(r" (was|is|had|has|came)\b.*er\b", rest)
    )


def _is_sibling(other: str, name: str) -> bool:
    """Another name of the same sort: a month beside a month, or `Nino 3` beside `Nino 4`."""
    if not other or other.lower() == name.lower():
        return False
    if name.lower() in _CALENDAR:
        return _CALENDAR.get(other.lower()) == _CALENDAR[name.lower()]
    one, two = (re.sub(r"[\d.]+|\b[A-Z]$", "#", each).lower() for each in (other, name))
    if len(name) == 1 and name.isupper():
        return bool(re.search(r"\b[A-Z]$", other))
    return "#" in two and one == two and not name.isdigit()


def _is_longer(before: str, name: str, after: str, labels: frozenset[str]) -> bool:
    if re.search(r"\w-$", before) or re.match(r"-\w", after):
        return True
    left, right = re.search(r"(?<![\w/])([\w']+) $", before), re.match(r" ([\w']+)", after)
    for word in (each[1] for each in (left, right) if each):
        is_own = word[0].isupper() and name[0].isalpha() and len(name) > 2
        if QUALIFIERS.fullmatch(word.lower()) or (is_own and word.lower() not in labels):
            return True
    return (
        name.istitle()
        and " " not in name
        and bool(_EPITHET.fullmatch(after.strip()))
        and after.strip(" .") not in labels
    )
