"""Hands a sweep's jobs to a Hydra launcher, such as joblib or Slurm. They share the store and the ledger."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hydra import initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException, MissingConfigException

from leadline.cli.composition import search_path
from leadline.cli.overrides import for_hydra, key_of, value_of
from leadline.cli.running import run_missing
from leadline.cli.selection import select_all
from leadline.core.budget import Ledger
from leadline.core.errors import Impossible, InputError
from leadline.core.project import Project

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SweepJob:
    """Runs one job's trials. Scoring and tracking are left to the process that launched it."""

    project: Project
    ledger: Path
    max_usd: float

    def __call__(self, _config: object) -> None:
        try:
            selections = select_all(self.project, list(HydraConfig.get().overrides.task), running=True)
        except Impossible:
            return
        run_missing(selections, Ledger(self.ledger, self.max_usd))


def launch(project: Project, words: Sequence[str], ledger: Ledger) -> None:
    folder = project.state / "sweeps" / ledger.path.stem
    escaped = str(folder).replace("'", "\\'")
    overrides = [*for_hydra(words), search_path(project), "hydra.job.name=leadline", "hydra.job.chdir=false"]
    if not any(key_of(word) == "hydra.sweep.dir" for word in words):
        overrides.append(f"hydra.sweep.dir='{escaped}'")
    overrides.append("hydra/hydra_logging=none")
    GlobalHydra.instance().clear()
    try:
        with initialize_config_dir(str(project.root / "conf"), version_base="1.3"):
            hydra = GlobalHydra.instance().hydra
            assert hydra
            hydra.multirun("config", SweepJob(project, ledger.path, ledger.max_usd), overrides)
    except MissingConfigException:
        raise InputError(
            f"The launcher '{value_of(words, 'hydra/launcher')}' is not installed. "
            "Install leadline[joblib] for joblib, or leadline[slurm] for submitit_slurm and submitit_local."
        ) from None
    except HydraException as error:
        raise InputError(str(error)) from None
    except InputError:
        raise
    except Exception as failure:  # A pre-empted or crashed job: its missing trials show in the summary.
        log.warning(
            "A job failed: %s. Its finished trials are kept, and its log is under %s.", failure, folder
        )
