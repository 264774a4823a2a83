"""The grounding linter: an advisor may cite only what it retrieved, as the registry holds it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from leadline.core.records import Step
from leadline.studies.defects.registry import SEARCH, record_hash
from leadline.studies.defects.replies import Reply, Span


def trace_of(reply: Reply, transcript: Sequence[Step]) -> Sequence[Span]:
    """The searches that we saw. Only an advisor that searched by other means is taken at its word."""
    searches = [step for step in transcript if step.kind == "tool" and step.tool == SEARCH]
    if reply.trace and not searches:
        return reply.trace
    trace = [Span(id="run", kind="agent")]
    for number, step in enumerate(searches):
        retrieved: Any = step.details.get("retrieved", {})
        trace.append(Span(id=str(number), parent="run", kind="retrieval", retrieved=retrieved))
    return trace


def violations(reply: Reply, trace: Sequence[Span], registry: Mapping[str, str]) -> list[str]:
    """`registry` holds the hash of each record in our own copy."""
    return list(
        dict.fromkeys([*_in_trace(trace), *_in_citations(reply, trace), *_in_evidence(reply, registry)])
    )


def _in_trace(trace: Sequence[Span]) -> Iterator[str]:
    begun: set[str] = set()
    for span in trace:
        if span.id in begun or (span.parent not in begun if begun else span.parent is not None):
            yield f"G0: the trace is not one tree at span '{span.id}'"
        begun.add(span.id)
    if next((span.kind for span in trace if span.kind != "agent"), None) == "model":
        yield "G1: a model was called before any retrieval"


def _in_citations(reply: Reply, trace: Sequence[Span]) -> Iterator[str]:
    retrieved = {pair for span in trace if span.kind == "retrieval" for pair in span.retrieved.items()}
    shown = {(each.id, each.hash) for each in reply.evidence}
    if reply.status == "succeeded" and not reply.recommendations:
        yield "G2: a success cites nothing"
    for cited in reply.recommendations:
        if (cited.id, cited.hash) not in retrieved:
            yield f"G2: {cited.id} is cited, but was not retrieved with that hash"
        if (cited.id, cited.hash) not in shown:
            yield f"G4: {cited.id} is cited without evidence"
    for each in reply.evidence:
        if (each.id, each.hash) not in retrieved:
            yield f"G3: the evidence {each.id} was not retrieved with that hash"


def _in_evidence(reply: Reply, registry: Mapping[str, str]) -> Iterator[str]:
    for each in reply.evidence:
        if each.content is not None and record_hash(each.content) != each.hash:
            yield f"E1: the content of {each.id} does not match its hash"
        if registry.get(each.id) != each.hash:
            yield f"source: the registry has no record {each.id} with that hash"
