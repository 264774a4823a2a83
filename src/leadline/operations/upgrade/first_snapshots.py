"""Takes the snapshots of releases that were listed before Leadline kept any.

A release is kept as its stored trials saw it. That may be today's reading of its source or of DVC's copy,
or an earlier reading of either, so neither a changed source nor a better reader costs a trial.
"""

import logging
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from leadline.core.disk.files import scratch_prefix
from leadline.core.errors import InputError
from leadline.core.storage.origins import was_pinned_from
from leadline.core.storage.packs import restore_packs
from leadline.core.storage.project import Project
from leadline.data.catalogs.buckets import is_catalog
from leadline.data.releases.contents import source_files, unpacked
from leadline.data.releases.croissant_releases import croissant_folder
from leadline.data.releases.local_releases import LocalRelease
from leadline.data.releases.opening import Release, open_release, source_hashes
from leadline.operations.upgrade.cached_readings import CachedReading, cached_readings
from leadline.operations.upgrade.first_reader import first_readings
from leadline.operations.upgrade.second_reader import SecondReading, is_read_otherwise
from leadline.sandbox import open_sandbox
from leadline.studies.leaks import refuse_given_gold
from leadline.studies.readiness.config import ReadinessConfig
from leadline.studies.readiness.sources import Sources, is_fixed
from leadline.studies.readiness.study import ReadinessStudy
from leadline.studies.readiness.tried import stored_trials
from leadline.tracking.revisions import restore_pushed

log = logging.getLogger(__name__)


def take_first_snapshots(project: Project, config: ReadinessConfig) -> Iterator[tuple[Path, str]]:
    sources = Sources(config, project)
    listed = [name for name, source in config.releases.items() if isinstance(source, str)]
    if not (unkept := [name for name in listed if not sources.snapshot(name)]):
        return
    restore_pushed(project)
    restore_packs(project, config.name)
    trials, sandbox = stored_trials(project, config.name), open_sandbox("auto", project.cache)
    for name in unkept:
        study = ReadinessStudy(config.model_copy(update={"release": name}), project, sandbox)
        study.sources.trials = trials
        try:
            with tempfile.TemporaryDirectory(prefix=scratch_prefix()) as scratch:
                change = _Unkept(study, Path(scratch)).keep()
        except InputError as error:
            log.warning("Release %s is not kept yet, and needs another `leadline upgrade`. %s", name, error)
        else:
            if change:
                yield sources.manifest(name), change


class _Supposed(Sources):
    """Gives the mounts that a reading would have, and builds nothing."""

    def __init__(self, study: ReadinessStudy, reading: Release) -> None:
        super().__init__(study.config, study.project)
        self._reading = reading

    def release(self, name: str) -> Release:
        return self._reading


class _Unkept:
    """The study's release under test, which has no snapshot."""

    def __init__(self, study: ReadinessStudy, scratch: Path) -> None:
        self.study, self.scratch, self.cache = study, scratch, study.project.cache
        self.trials = study.sources.trials
        self.name = study.config.release
        self.is_tried = any(name == self.name for name, _ in self.trials)
        self.origin = str(study.config.releases[self.name])
        self.source = None if "://" in self.origin else study.project.path(self.origin)
        pinned, part = study.project.pinned(study.config.name), f"releases/{self.name}"
        copy = pinned / part if was_pinned_from(pinned, part, self.origin) else None
        self.copies = [path for path in (self.source, copy) if path and path.exists()]

    def keep(self) -> str | None:
        """Take the snapshot, and say of what. A URL with no copy can wait, if no trial is at stake."""
        if not (self.source or self.copies) and (is_fixed(self.origin) or not self.is_tried):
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
        for reading in sorted(self._readings(), key=self._trials_on, reverse=True):
            if self.is_tried and not any(self._trials_on(reading)[:2]):
                break
            if not isinstance(reading, CachedReading):
                return reading
            if reading.gather(self.copies, self._mounts(reading)[0], self.scratch):
                return reading
        if not self.is_tried:
            return self.study.sources.read(self.name)  # It says why there is no reading.
        raise InputError(self.study.sources.other_than_tried(self.name))

    def _readings(self) -> Iterator[Release]:
        local = []
        for place in list(map(str, self.copies)) or [str(self.source or self.origin)]:
            with suppress(InputError):
                if folder := croissant_folder(place, self.cache) if is_catalog(place) else Path(place):
                    local += [folder] if folder.exists() else []
                yield open_release(self.name, place, self.cache)
        if not self.trials:
            return
        for path in local:
            with suppress(InputError):
                if any(map(is_read_otherwise, unpacked(source_files(path), self.cache, str))):
                    yield SecondReading(self.name, path, self.cache)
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
        return _Supposed(self.study, reading).mount_digests(self.name)
