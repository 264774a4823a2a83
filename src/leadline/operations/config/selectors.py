"""Which cases `tier=`, `tag=` and `held_out=` select."""

from collections.abc import Mapping

from leadline.core.cases import CaseLabels
from leadline.core.errors import InputError
from leadline.core.phrases import some
from leadline.operations.config.request import LABEL_SELECTORS, Request


def label_selectors(request: Request) -> dict[str, set[str]]:
    """The values of each selector that the request gives."""
    given = {key: request.values(key) for key in LABEL_SELECTORS}
    if given["held_out"]:
        given["held_out"] = {each.lower() for each in given["held_out"]}
    return {key: values for key, values in given.items() if values}


def matching(request: Request, cases: Mapping[str, CaseLabels]) -> list[str]:
    """The cases that have one of the values of every selector."""
    wanted = label_selectors(request).items()
    return [case for case, own in cases.items() if all(values & _values(own, key) for key, values in wanted)]


def required_matches(request: Request, cases: Mapping[str, CaseLabels], where: str) -> list[str]:
    """As `matching`, but it refuses a value that no case has, and selectors that exclude each other."""
    wanted = label_selectors(request)
    for key, values in wanted.items():
        if unknown := values.difference(*(_values(own, key) for own in cases.values())):
            # A held-out case's tags may say what it asks, so they are not listed.
            listable = (own for own in cases.values() if not (key == "tag" and own.held_out))
            known = sorted({value for own in listable for value in _values(own, key)})
            cure = f"Choose from {some(known, most=40)}." if known else f"Leave out {key}=."
            raise InputError(f"{where} has no case with {key}={min(unknown)}. {cure}")
    if not (found := matching(request, cases)):
        named = (f"{key}={request.get(key)}" for key in wanted)
        raise InputError(f"{where} has no case with both {some(named)}. Leave one of them out.")
    return found


def _values(case: CaseLabels, key: str) -> set[str]:
    """The values of a selector that select this case."""
    if key == "held_out":
        return {"true" if case.held_out else "false"}
    if key == "tier":
        return {case.tags["tier"]} if "tier" in case.tags else set()
    tags = {name: value for name, value in case.tags.items() if name != "tier"}
    bare = {name for name, value in tags.items() if value != "false"}
    return bare | {f"{name}={value}" for name, value in tags.items()}
