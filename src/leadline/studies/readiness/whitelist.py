"""What may stand beside a value without changing it. Whatever is not listed here puts an answer in doubt."""

import re
from collections.abc import Set
from itertools import pairwise

from leadline.studies.readiness.units import leading_unit


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


LINKS = _words("is was were are had has have with in at on by for from during across")
FILLER = LINKS | _words("the a an it its they there this that which of as do does did all each be been")
LABELS = _words(
    """the answer final value result name site station plot well core line region area zone tow cast cruise
    vessel ship rv fv mv rrs fsv noaa month year date day sample group species genus family taxon class type
    category grade option"""
)
"""They say what a name is, and are no part of it."""
DESCRIPTIONS = _words(
    """about around approximately approx roughly circa ca exactly rounded decimal place significant figure
    digit
    based using going according computed calculated measured observed recorded reported found shown
    data dataset database table column query release file row record observation measurement reading entry
    total overall mean average median sum count number distinct unique valid annual monthly daily
    percentage fraction proportion share ratio rate slope trend correlation coefficient pearson spearman
    temperature salinity depth length mass weight concentration density abundance biomass ph co2 psu
    individual specimen egg larva larvae fish net bottle week period survey unit replicate trial run utc"""
)
"""They say what a value is, or how it was found."""
LOGIC = _words(
    """no not non never none neither nor without except but or and if unless than more less fewer most least
    over under above below before after between until since within beyond up to versus vs minus plus negative
    half twice times dozen hundred thousand million billion maybe perhaps could might may would"""
)
"""Even the question's own use of these counts only in its own phrase, such as "deeper than 200"."""
GUESSING = _words("but however though although otherwise else maybe perhaps probably likely possibly guess")

_FIGURE = r"[-+]?\d+(?:,\d{3})*(?:\.\d+)?(?:e-?\d+)?"
_SPAN = rf"{_FIGURE}(?: ?(?:-|to) ?{_FIGURE})?"
_YEAR = r"(?:1[6-9]|20)\d\d\b"
_BACKGROUND = re.compile(
    rf"""\b(?:at|in|on|from|across|during|for)\ (?:(?:line|station|site)s?\ )?{_SPAN.replace(" ", "[ ]")}
      | \b(?:over|between|since)\ {_YEAR}(?:\ ?(?:-|to|and)\ ?{_YEAR})? | \bover\ (?:the|all|\d+(?=\ [a-z]))
      | (?:(?<=\()\d+\ ?)?(?:\b(?:out\ )?of\ |(?<=\d)/(?=\d+\)))\d+(?:,\d{{3}})*\b(?!\.\d)
      | \b(?:to\ )?\d\ (?=decimal|significant) | (?:\b(?:n|p|r\^?2|sd|se|std)\ ?[=<:]?|±)\ ?{_FIGURE}
      | (?:\d\d%\ )?\bci\b[\ :=\[]*{_FIGURE}\ ?(?:-|to|,)\ ?{_FIGURE}
      | (?<=[(,])\ ?\d[\d,]*\ (?=(?:row|record|observation|measurement|sample|reading|tow|cast)s\b)""",
    re.VERBOSE | re.IGNORECASE,
)
"""Numbers that say where, when, from how much or how surely, and so are no rivals."""
_TERM = rf"\(?{_FIGURE}(?: ?[a-zA-Z%]+)?\)?"
_WORKING = re.compile(rf"(?:{_TERM}(?: ?[-+×x*/÷] ?{_TERM})+|\b[a-zA-Z](?:\w*_\w+|\^?2)?) ?(?=[=≈])")
_METHOD = re.compile(r"\((?:based on|using|excluding|including|computed|calculated) ([a-z ]+)\)")
"""Such a note holds no number, so it names no rival of one."""
_TOKEN = re.compile(r"(?:[^\W\d]|°)\w*(?:\^-?\d)?|\d+(?:[.,]\d+)*|\S")
_PAUSE = re.compile(r"[()\[\],;\"“”]|\.(?!\d)|\s-\s|—")
_NUMBER = "\0"
"""Stands for a number that is accounted for."""


def beside_value(before: str, after: str, asked: str, more: Set[str] = frozenset()) -> str:
    """The words around a number, a date or a yes that are not accounted for."""
    if re.search(r"-\s*$", before):
        return "-"  # A dash or a minus sign.
    if re.search(r"\b(?:at|in|on|of|from|for) $", before, re.IGNORECASE) and re.search(r"\bof \d", after):
        return after.strip()  # Either number may be the answer.
    after = _METHOD.sub(lambda note: note[0] if LOGIC & _words(note[1]) or more else "", after)
    clauses = [*_PAUSE.split(_background(_WORKING.sub("", before))), *_PAUSE.split(_background(after))]
    known = _topic(asked) | more | {"=", "≈", "~", ":"}
    return " ".join(word for clause in clauses for word in _unknown(clause, known, asked))


def beside_name(before: str, name: str, after: str, asked: str) -> str:
    """The same for a name. Any word may be a rival or a part of a longer name, so fewer are harmless."""
    links = rf"\b(?:{'|'.join(LINKS)})\b|[:=!]|{_PAUSE.pattern}"
    left, right = re.split(links, before, flags=re.IGNORECASE)[-1], re.split(links, after)[0]
    heads = re.findall(r"\b(?:which|what)(?: is the| was the)? (\w+)", asked.lower())
    topic = _topic(asked, offers_choice=bool(re.search(rf"(?i)\b{re.escape(name)}\b", asked)))
    labels = LABELS | (topic & set(heads))
    touching = (
        re.sub(r"(?i)\b([rfm])/v\b|\bit's\b|(?<=\w) of $", r"", left) + " " + re.sub(f" {_YEAR}", "", right)
    )
    found = [word for word in _TOKEN.findall(touching) if word.lower() not in labels]
    for side in (before.removesuffix(left), after.removeprefix(right)):
        side = _background(side) if re.search(r"\d", name) else re.sub(_FIGURE, _NUMBER, _background(side))
        for clause in _PAUSE.split(side):
            # A bare word may be a rival, so even a known one needs a phrase around it.
            tokens = _TOKEN.findall(clause)
            is_phrase = {*FILLER, _NUMBER, ":", "!"} & set(map(str.lower, tokens))
            found += _unknown(clause, {*topic, ":", "=", "!"}, asked) if is_phrase else tokens
            # So may a word of the name's own sort, such as "salinity" beside "temperature".
            if name.lower().removesuffix("s") in DESCRIPTIONS:
                found += [each for each in tokens if each.removesuffix("s") in DESCRIPTIONS - topic]
    return " ".join(found)


def beside_decline(answer: str, asked: str) -> str:
    """What a decline holds beyond its reason: a figure that is no year and not the question's, or a guess."""
    text = re.sub(rf"\b{_YEAR}(?:-\d\d\b){{0,2}}", "", answer)
    known = set(_TOKEN.findall(asked))
    return " ".join(
        each
        for each in _TOKEN.findall(_background(text))
        if each.lower() in GUESSING or (each[0].isdigit() and each not in known)
    )


def _background(text: str) -> str:
    return _BACKGROUND.sub(f" {_NUMBER} ", text)


def _topic(asked: str, offers_choice: bool = False) -> set[str]:
    """The question's words, without those that it offers as other answers."""
    choices = r"\w+,? or (?:an? |the )?\w+" + (
        r"|\w+(?=,| and )|(?<= and )\w+|\b[A-Z]\w*" if offers_choice else ""
    )
    offered = set(_TOKEN.findall(" ".join(re.findall(choices, asked)).lower()))
    return {word for word in _tokens(asked.lower()) if word[0].isalpha()} - LOGIC - offered - {"per"}


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(
        re.sub(r"(?<=[^\W\d])/|^/", " per ", re.sub(r"'s\b|(?<=[a-z])-(?=[a-z])", " ", text))
    )


def _unknown(clause: str, known: Set[str], asked: str) -> list[str]:
    tokens, quoted = _tokens(clause), set(pairwise(_tokens(asked.lower())))
    words = ["", *map(str.lower, tokens), ""]
    any_rate = not any("per" in pair for pair in quoted)
    found = []
    for token, last, word, following in zip(tokens, words, words[1:], words[2:], strict=False):
        forms = {word, word.removesuffix("s"), f"{word}s"} if len(word) > 2 else {word}
        if word in LOGIC and word not in known:
            is_harmless = word != "or" and (word, following) in quoted
        elif last in ("more", "most", "less", "least") and (last, word) in quoted:
            is_harmless = True
        elif word == "per":
            is_harmless = any_rate or (word, following) in quoted
        elif word[0].isdigit():
            is_quoted = " or " not in asked and bool({(last, word), (word, following)} & quoted)
            is_harmless = is_quoted or (
                last == "per" and any_rate and word in ("10", "100", "1000") and bool(following)
            )
        elif token.isupper() and word in FILLER:  # A grade, or a code such as IN.
            is_harmless = following in DESCRIPTIONS
        else:
            is_harmless = (
                word == _NUMBER
                or any(forms & each for each in (FILLER, LABELS, DESCRIPTIONS, known))
                or ((last in (_NUMBER, "per") or last[:1].isdigit()) and leading_unit(token) == token)
            )
        found += [] if is_harmless else [token]
    return found
