"""Takes the snapshots of releases that were listed before Leadline kept any.

A release is kept as its stored trials saw it. That may be today's reading of its source or of DVC's copy,
or an earlier reading of either, so neither a changed source nor a better reader costs a trial.
"""

import logging
import shlex
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from leadline.core.disk.files import scratch_prefix
from leadline.core.errors import InputError
from leadline.core.storage.origins import was_pinned_from
from leadline.core.storage.packs import restore_packs
from leadline.core.storage.project import Project
from leadline.data.catalogs.buckets import is_catalog
from leadline.data.releases.local_releases import LocalRelease
from leadline.data.releases.opening import Release, open_release, source_hashes
from leadline.operations.upgrade.cached_readings import CachedReading, cached_readings
from leadline.operations.upgrade.first_reader import first_readings
from leadline.sandbox import open_sandbox
from leadline.studies.leaks import refuse_given_gold
from leadline.studies.readiness.config import ReadinessConfig
from leadline.studies.readiness.sources import Sources
from leadline.studies.readiness.study import ReadinessStudy
from leadline.tracking.revisions import restore_pushed

NO_TRIALS, FREE_TRIALS, PAID_TRIALS = range(3)
Trials = Counter[tuple[str | None, str]]
"""Which kind of trial was run on each mount's digest: under each release's name, and under any (None)."""

log = logging.getLogger(__name__)


def take_first_snapshots(project: Project, config: ReadinessConfig) -> Iterator[tuple[Path, str]]:
    sources = Sources(config, project)
    listed = [name for name, source in config.releases.items() if isinstance(source, str)]
    if not (unkept := [name for name in listed if not sources.snapshot(name)]):
        return
    trials, sandbox = _stored_trials(project, config.name), open_sandbox("auto", project.cache)
    for name in unkept:
        study = ReadinessStudy(config.model_copy(update={"release": name}), project, sandbox)
        try:
            with tempfile.TemporaryDirectory(prefix=scratch_prefix()) as scratch:
                change = _Unkept(study, trials, Path(scratch)).keep()
        except InputError as error:
            log.warning("Release %s is not kept yet. %s Then run `leadline upgrade` again.", name, error)
        else:
            if change:
                yield sources.manifest(name), change


def _stored_trials(project: Project, study: str) -> Trials:
    restore_pushed(project)
    restore_packs(project, study)
    found = Trials()
    for record in filter(None, map(project.store.latest, project.store.keys())):
        kind = PAID_TRIALS if record.outcome.usage.usd else FREE_TRIALS
        release = record.labels.get("release") if record.labels.get("study") == study else None
        condition: Any = record.keyed.get("condition") or {}
        for mount, digest in condition.get("mounts", {}).items():
            for name in (None, release) if mount in ("release", "docs") else ():
                found[name, digest] = max(kind, found[name, digest])
    return found


class _Supposed(Sources):
    """Gives the mounts that a reading would have, and builds nothing."""

    def __init__(self, study: ReadinessStudy, reading: Release) -> None:
        super().__init__(study.config, study.project)
        self._reading = reading

    def release(self, name: str) -> Release:
        return self._reading


class _Unkept:
    """The study's release under test, which has no snapshot."""

    def __init__(self, study: ReadinessStudy, trials: Trials, scratch: Path) -> None:
        self.study, self.trials, self.scratch, self.cache = study, trials, scratch, study.project.cache
        self.name = study.config.release
        self.origin = str(study.config.releases[self.name])
        self.source = None if "://" in self.origin else study.project.path(self.origin)
        pinned, part = study.project.pinned(study.config.name), f"releases/{self.name}"
        copy = pinned / part if was_pinned_from(pinned, part, self.origin) else None
        self.copies = [path for path in (self.source, copy) if path and path.exists()]

    def keep(self) -> str | None:
        """Take the snapshot, and say of what. A published release that was never pinned can wait."""
        if not (self.source or self.copies):
            return None
        reading = self._as_tried()
        self.study.sources.use(reading)
        refuse_given_gold(self.study)
        self.study.sources.keep(self.name)
        if self.source not in self.copies or self._is_todays(reading):
            return f"kept release {self.name}"
        source = shlex.quote(self.origin)
        if getattr(reading, "hashes", None) == source_hashes(str(self.source), self.cache):
            cause = "is now read otherwise"
        else:
            cause = "no longer matches them"
        return (
            f"kept release {self.name} as its stored trials saw it. {self.origin} {cause}. "
            f"To test that, use `leadline release add NEW_NAME {source}`"
        )

    def _as_tried(self) -> Release:
        """The reading with the dearest trials. Of equal ones it is the first, which is the source's."""
        is_tried = any(name == self.name for name, _ in self.trials)
        for reading in sorted(self._readings(), key=self._trials_on, reverse=True):
            if is_tried and not any(self._trials_on(reading)[:2]):
                break
            if not isinstance(reading, CachedReading):
                return reading
            if reading.gather(self.copies, self._mounts(reading)[0], self.scratch):
                return reading
        if not is_tried:
            return self.study.sources.read(self.name)  # It says why there is no reading.
        raise InputError(
            f"Its stored trials were run on other data than {self.origin} now gives, and no copy of that "
            "is here. Put the data back, or fetch it with `dvc pull`, before any trial is run."
        )

    def _readings(self) -> Iterator[Release]:
        for path in self.copies:
            with suppress(InputError):
                yield open_release(self.name, str(path), self.cache)
        if not self.trials:
            return
        local = [path for path in self.copies if not is_catalog(str(path))]
        for path in local:
            for database in first_readings(path, self.scratch, self.cache):
                first = LocalRelease(self.name, database, self.cache, quiet=True)
                first.hashes = source_hashes(str(path), self.cache)  # So the folder counts as unchanged.
                yield first
        for cached in cached_readings(self.name, local, self.cache):
            # Only a trial's label ties a reading of unknown files to this release.
            if any(self._trials_on(cached)[: 4 if cached.hashes else 2]):
                yield cached

    def _is_todays(self, reading: Release) -> bool:
        with suppress(InputError):
            return self._mounts(self.study.sources.read(self.name)) == self._mounts(reading)
        return False

    def _trials_on(self, reading: Release) -> list[int]:
        """Trials under this release's name come first, as a later release may have taken over its source."""
        mounts = self._mounts(reading)
        return [self.trials[name, digest] for name in (self.name, None) for digest in mounts]

    def _mounts(self, reading: Release) -> list[str]:
        sources = _Supposed(self.study, reading)
        return [sources.release_mount(self.name).digest, sources.documentation_mount(self.name).digest]
