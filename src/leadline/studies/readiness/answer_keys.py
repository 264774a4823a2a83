"""Works out what each question's answers are held to on each release, and which references have moved."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from leadline.core.conditions import Mount
from leadline.core.errors import InputError
from leadline.core.execution import Sandbox
from leadline.core.grouping import grouped
from leadline.core.privacy import is_hidden
from leadline.core.storage.project import Project
from leadline.sandbox.libraries import own_python
from leadline.studies.readiness.accepted import (
    Accepted,
    AcceptedFile,
    Decision,
    Move,
    Timeline,
    Value,
    accepted_path,
)
from leadline.studies.readiness.answers import DECLINED
from leadline.studies.readiness.config import ReadinessConfig
from leadline.studies.readiness.prompts import DATABASE
from leadline.studies.readiness.questions import Question, QuestionFile
from leadline.studies.readiness.references import (
    QueryResult,
    as_observed,
    as_reference,
    finds_nothing,
    published_result,
    query_results,
    refuse,
    same_reference,
    twins,
    unsound,
)
from leadline.studies.readiness.scoring import Reference
from leadline.studies.readiness.scripts import script_result
from leadline.studies.readiness.shapes import Shape, shape_of
from leadline.studies.readiness.sources import Sources

log = logging.getLogger(__name__)


class AnswerKey:
    """It opens a release only when the file of accepted references cannot answer."""

    def __init__(
        self,
        config: ReadinessConfig,
        project: Project,
        file: QuestionFile,
        sources: Sources,
        sandbox: Sandbox,
        unwritten: AcceptedFile | None = None,
    ) -> None:
        """`unwritten` stands in for the file of accepted references, if there is none."""
        self.path = accepted_path(project, config.name)
        self.stored = AcceptedFile.read(self.path) or unwritten
        self.listed = list(config.releases)
        self.order = self.stored.order(self.listed) if self.stored else self.listed
        self._config, self._project, self._file, self._sources = config, project, file, sources
        self._sandbox = sandbox
        self._results: dict[tuple[str, str, str, Shape], QueryResult] = {}
        self._require_known_releases()

    @cached_property
    def standing(self) -> str | None:
        named = self._file.release
        if named and named not in self.listed:
            log.info("The questions name release %s, which the study lacks, so it is passed over.", named)
        return named if named in self.listed else None

    @cached_property
    def anchor(self) -> str:
        """The release that new or edited SQL is run on."""
        return self.nearest(self.standing or (self.stored.release if self.stored else self.listed[-1]))[0]

    def results(self, questions: Sequence[Question], release: str) -> list[QueryResult]:
        """What each question's SQL or script gives on a release, or else its published answer."""
        keys = [self._key(question, release) for question in questions]
        pairs = zip(keys, questions, strict=True)
        if new := {key: each for key, each in pairs if each.has_code and key not in self._results}:
            self._results |= dict(zip(new, self._computed(list(new.values()), release), strict=True))
        return [
            self._results[key] if question.has_code else published_result(question)
            for key, question in zip(keys, questions, strict=True)
        ]

    def raw_results(self, questions: Sequence[Question]) -> list[QueryResult]:
        """What each question's SQL or script gives on the raw files."""
        if not (raw := self._sources.raw_mount):
            return [QueryResult(problem="the study has no raw folder") for _ in questions]
        return self._run(self.listed[-1], questions, raw, raw.folder)

    def _key(self, question: Question, release: str) -> tuple[str, str, str, Shape]:
        return release, self._code(question, release), question.kind, shape_of(question)

    def _code(self, question: Question, release: str) -> str:
        return question.sql_on(release, self.order) or question.script

    def _computed(self, questions: Sequence[Question], release: str) -> list[QueryResult]:
        opened, mount = self._sources.release(release), self._sources.release_mount(release)
        run = partial(self._run, release)
        results = run(questions, mount, lambda: mount.folder() / DATABASE, opened.tables)
        for question, result in zip(questions, results, strict=True):
            for table, cause in opened.unread.items():
                # The reference has not moved: the file's table is missing only as it cannot be read.
                if f"table with name {table.lower()} does not exist" in str(result.problem).lower():
                    who = "A held-out question" if is_hidden(question) else question.id
                    raise InputError(f"{who} needs the table '{table}' of release {release}: {cause}")
        if not any(reading.doubts for reading in opened.readings):
            return results
        from leadline.studies.readiness.other_readings import with_guesses_tried  # It loads DuckDB.

        codes = [self._code(question, release) for question in questions]
        return with_guesses_tried(opened, mount, list(zip(questions, codes, results, strict=True)), run)

    def _run(
        self,
        release: str,
        questions: Sequence[Question],
        mount: Mount,
        database: Callable[[], Path],
        tables: Mapping[str, str] | None = None,
    ) -> list[QueryResult]:
        """`mount` and `database` hold the release. Another reading, or the raw files, have no `tables`."""
        results, seconds, own = dict[int, QueryResult](), self._config.query_seconds, self._config.python
        queries = {at: sql for at, each in enumerate(questions) if (sql := each.sql_on(release, self.order))}
        for shape, same in grouped(queries, lambda at: shape_of(questions[at])).items():
            asked = [queries[at] for at in same]
            found = query_results(
                asked, mount.digest, database, mount.cache, seconds, shape=shape, tables=tables
            )
            results |= dict(zip(same, found, strict=True))
        for at, question in enumerate(questions):
            if at not in queries:
                python = own_python(self._project.path(own.path), own.label) if own else None
                whole = shape_of(question).whole
                results[at] = script_result(question.script, mount, self._sandbox, python, whole=whole)
        return [result for _, result in sorted(results.items())]

    def value(self, question: Question, release: str) -> Value:
        (result,) = self.results([question], release)
        return None if as_observed(question, result) is None else result.text

    def asked_on(self, questions: Sequence[Question], release: str) -> list[Question]:
        return [question for question in questions if question.is_asked_on(release, self.order)]

    def stored_timeline(self, question: Question) -> Timeline | None:
        """From the file alone. None if it lacks the question, or the SQL or `release:` has been edited."""
        entry = self.stored.questions.get(question.id) if self.stored else None
        if (
            not entry
            or entry.sql != question.sql_hash
            or self._standing(question) not in (None, entry.release)
        ):
            return None
        return self._timeline(question, entry)

    def timelines(self, questions: Sequence[Question]) -> dict[str, Timeline]:
        """For each question that does not follow the release.

        Raises:
            InputError: No release gives a usable reference for a question.
        """
        fixed = [question for question in questions if not question.follows_release]
        timelines = {each.id: timeline for each in fixed if (timeline := self.stored_timeline(each))}
        new = [question for question in fixed if question.id not in timelines]
        self.results(self.asked_on(new, self.anchor), self.anchor)  # All at once, over one connection.
        problems = []
        for question in new:
            try:
                timelines[question.id] = self._timeline(question, self._accept(question))
            except ValueError as problem:
                problems.append(f"{question.id}: {problem}")
        refuse(problems, f"{self._config.questions}, on release {self.anchor},")
        return timelines

    def require_sound(self, questions: Sequence[Question], release: str) -> None:
        """Refuse unsound gold on a release, even where its value was accepted earlier."""
        problems = list(twins(self.asked_on(self._file.questions, release)))
        timelines = self.timelines(questions)
        for question, result in zip(questions, self.results(questions, release), strict=True):
            accepted = [result.text] if release == self.anchor else []
            if timeline := timelines.get(question.id):
                moved = [each for each in timeline.entry.decisions if each.reason != "defect"]
                accepted = [timeline.entry.accepted, *(each.after for each in moved)]
                if result.unsound and not self._gives_the_reference(question, release, timeline):
                    result = _without_tie(result)
            problems += [f"{question.id}: {each}" for each in unsound(question, result, accepted)]
        refuse(problems, f"{self._config.questions}, on release {release},")

    def _gives_the_reference(self, question: Question, release: str, timeline: Timeline) -> bool:
        observed = self.value(question, release)
        return timeline.same(observed, timeline.mark(release, observed))

    def moves(self, questions: Sequence[Question]) -> Iterator[tuple[Question, Move]]:
        """Over every listed release that is on this machine."""
        timelines, at_hand = self.timelines(questions), []
        for release in self.listed:
            try:
                self.results(self.asked_on(questions, release), release)
                at_hand.append(release)
            except InputError as error:
                if release == self._config.release:
                    raise
                log.warning("The references of release %s are not checked: %s", release, error)
        for question in (question for question in questions if question.id in timelines):
            asked = [release for release in at_hand if question.is_asked_on(release, self.order)]
            for move in timelines[question.id].moves({each: self.value(question, each) for each in asked}):
                yield question, move

    def every_reference(self, release: str) -> Iterator[tuple[Question, Reference]]:
        """What each question gives on this release or is held to on any, whichever cases were chosen."""
        with suppress(InputError):  # The gold of a question that was not chosen may be bad.
            self.results(self.asked_on(self._file.questions, release), release)  # All at once.
        for question in self._file.questions:
            values: list[Value] = []
            with suppress(InputError):
                values += [self.value(each, release) for each in self.asked_on([question], release)]
                values += [
                    value for each in self.timelines([question]).values() for value in each.entry.values
                ]
            typed = (as_observed(question, QueryResult(each)) for each in values)
            yield from ((question, each) for each in typed if each is not None)

    def as_file(self) -> AcceptedFile:
        """The file with every question's present entry. Those of removed questions stay."""
        entries = {case: timeline.entry for case, timeline in self.timelines(self._file.questions).items()}
        kept = self.stored.questions if self.stored else {}
        # Until there are questions, no release has given a reference, so the newest will.
        release = self.anchor if self._file.questions else self.listed[-1]
        return AcceptedFile(release=release, releases=tuple(self.order), questions=kept | entries)

    def _accept(self, question: Question) -> Accepted:
        """Take the value from the release that gave the accepted ones, or else from the nearest that can."""
        old = self.stored.questions.get(question.id) if self.stored else None
        problems: list[ValueError] = []
        for release in self.nearest(self._standing(question) or (old.release if old else self.anchor)):
            if not question.is_asked_on(release, self.order) or (problems and not self.is_at_hand(release)):
                continue
            (result,) = self.results([question], release)
            try:
                as_reference(question, result)
            except ValueError as problem:
                problems.append(problem)
                if (result.text is not None and not finds_nothing(result)) or result.timed_out:
                    break  # The fault is the question's own.
            else:
                decisions = self._lasting_decisions(question, old) if old else ()
                return Accepted(
                    accepted=str(result.text), release=release, sql=question.sql_hash, decisions=decisions
                )
        raise problems[0] if problems else ValueError("no listed release lies between its since and until")

    def is_at_hand(self, release: str) -> bool:
        """A failed query is no reason to download another release."""
        source = self._config.releases[release]
        return (
            release == self._config.release
            or not isinstance(source, str)
            or self._project.path(source).exists()
            or self._sources.manifest(release).exists()
        )

    def _lasting_decisions(self, question: Question, old: Accepted) -> tuple[Decision, ...]:
        """That an answer came or went outlasts any edit of the SQL that still shows it to come or go."""
        hold, kept = self._decisions_hold(question, old), []
        for decision in old.decisions:
            had, has = decision.before != DECLINED, decision.after != DECLINED
            asked = [each for each in self.listed if question.is_asked_on(each, self.order)]
            if old.sql == question.sql_hash or (had and has) or decision.release not in asked[1:]:
                kept += [decision] if hold else []
                continue
            place = asked.index(decision.release)
            before, after = (self.value(question, each) for each in asked[place - 1 : place + 1])
            if [not same_reference(question, each, DECLINED) for each in (before, after)] == [had, has]:
                values = {"before": before if had else DECLINED, "after": after if has else DECLINED}
                kept.append(decision if hold else decision.model_copy(update=values))
        return tuple(kept)

    def _decisions_hold(self, question: Question, old: Accepted) -> bool:
        """They outlast an edit of the SQL that changes none of the values that were decided on."""
        seen = {old.release: old.accepted} | {each.release: each.after for each in old.decisions}
        return old.sql == question.sql_hash or all(
            same_reference(question, self.value(question, release), value)
            for release, value in seen.items()
            if release in self.listed and question.is_asked_on(release, self.order)
        )

    def _timeline(self, question: Question, entry: Accepted) -> Timeline:
        standing = self._standing(question) if self._standing(question) == entry.release else None
        return Timeline(entry, self.order, partial(same_reference, question), standing)

    def _standing(self, question: Question) -> str | None:
        return self.standing if self.standing and question.is_asked_on(self.standing, self.order) else None

    def nearest(self, release: str) -> list[str]:
        return sorted(self.listed, key=lambda each: abs(self.order.index(each) - self.order.index(release)))

    def _require_known_releases(self) -> None:
        problems = [
            f"{question.id}: {release}"
            for question in self._file.questions
            for release in question.named_releases
            if release not in self.order
        ]
        if problems:
            heading = f"{self._config.questions} names releases that are not among {', '.join(self.order)}"
            raise InputError.listing(heading, problems)


def _without_tie(result: QueryResult) -> QueryResult:
    """For a value that no answer is held to. A broken release can make a tie, and must still be tested."""
    from leadline.studies.readiness.steadiness import TIE  # It loads DuckDB.

    return replace(result, unsound=tuple(each for each in result.unsound if each != TIE))
