"""The built-in standards advisor: keyword search, weighted ranking, evidence and abstention."""

import inspect
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from leadline.agents.sources import ProjectAgent
from leadline.builtin.standards import ranking
from leadline.builtin.standards.ranking import Ranked, Ranking
from leadline.core.agents import Role
from leadline.core.cases import Input
from leadline.core.hashing import hash_json, hash_source
from leadline.core.records import Json
from leadline.core.running.workspace import Workspace
from leadline.data.yaml_files import load_yaml
from leadline.studies.defects import advising, profiles, registry, replies
from leadline.studies.defects.advising import Query, is_for_dates, kind_of, search, success
from leadline.studies.defects.profiles import Profile
from leadline.studies.defects.registry import FORMAT, TERMINOLOGY, Hit, tokens
from leadline.studies.defects.replies import Kind, ReasonCode, Recommendation, Reply

MODULES = (sys.modules[__name__], advising, profiles, ranking, registry, replies)
DATES = Query("ISO 8601 date time format", FORMAT, limit=3)


class Advisor(ProjectAgent):
    role: ClassVar[Role] = "baseline"
    kinds: ClassVar[tuple[str, ...]] = ("defects",)

    ranking: str
    """A ranking file, from the project's folder."""

    @cached_property
    def _rules(self) -> Ranking:
        return load_yaml(self._project.path(self.ranking), Ranking)

    def identity(self) -> Json:
        source = hash_json([hash_source(Path(inspect.getfile(each))) for each in MODULES])
        rules = self._rules.model_dump(mode="json")
        return {
            "class": "Advisor",
            "source": source,
            "config": rules,
            "ranking_sha256": hash_source(self._project.path(self.ranking)),
        }

    def run(self, task: Input, workspace: Workspace) -> str:
        return self.advise(Profile.model_validate(task.data["profile"]), workspace).text()

    def advise(self, profile: Profile, workspace: Workspace) -> Reply:
        queries = list(dict.fromkeys(query for query in self._queries(profile) if tokens(query.text)))
        if not queries:
            return abstention("insufficient_input", "The profile gives nothing to search for.")
        found = {query: search(workspace, query, query.limit or self._rules.limit) for query in queries}
        if None in found.values():
            return abstention("registry_unavailable", "The registry could not be searched.")
        searched = "; ".join(dict.fromkeys(query.text for query in queries))
        if not any(found.values()):
            return abstention("no_candidates_retrieved", f"Nothing was found for: {searched}.")
        chosen: dict[tuple[str, Kind], tuple[Hit, Recommendation]] = {}
        for query, hits in found.items():
            for each, kind in self._best(query, self._rules.qualifying(hits or [], profile.tags)):
                chosen.setdefault(
                    (each.hit.standard.id, kind), (each.hit, _recommendation(each, kind, query))
                )
        if not chosen:
            return abstention("no_qualifying_resource", f"Nothing good enough was found for: {searched}.")
        return success(list(chosen.values()))

    def _queries(self, profile: Profile) -> Iterator[Query]:
        subject = " ".join([*profile.tags, *(profile.title or "").split()[: self._rules.title_tokens]])
        yield from (Query(subject, TERMINOLOGY), Query(subject, FORMAT))
        yield from (Query(media_type.rpartition("/")[2], FORMAT) for media_type in profile.media_types)
        if profile.has_temporal_field:
            yield DATES

    def _best(self, query: Query, ranked: Sequence[Ranked]) -> Iterator[tuple[Ranked, Kind]]:
        if query == DATES:
            if dates := next((each for each in ranked if is_for_dates(each.hit.standard)), None):
                yield dates, "field_format"
            return
        taken: Counter[Kind] = Counter()
        for each in ranked:
            taken[kind := kind_of(each.hit.standard)] += 1
            if taken[kind] <= self._rules.max_per_kind:
                yield each, kind


def abstention(reason_code: ReasonCode, message: str) -> Reply:
    return Reply(status="abstained", reason_code=reason_code, message=message)


def _recommendation(ranked: Ranked, kind: Kind, query: Query) -> Recommendation:
    standard = ranked.hit.standard
    parts = ", ".join(f"{name.replace('_', ' ')} {value:.2f}" for name, value in ranked.parts.items())
    emerging = " It is still in development." if standard.status == "in_development" else ""
    reason = f"{standard.title} was found for '{query.text}': {parts}.{emerging}"
    return Recommendation(
        id=standard.id, hash=ranked.hit.hash, kind=kind, reason=reason, score=round(ranked.score, 4)
    )
