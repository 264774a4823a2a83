from types import SimpleNamespace

import pytest

import leadline
from tests.support.small_study import small_project
from tests.support.speed import share_cache


@pytest.mark.parametrize(
    "options", ["rw,localflock", "rw,vers=3,nolock,local_lock=all", "rw,local_lock=flock"]
)
def test_slurm_jobs_share_no_store_whose_locks_are_local(tmp_path, monkeypatch, options):
    def mounted(*mounts):
        found = [SimpleNamespace(mountpoint=str(place), opts=opts) for place, opts in mounts]
        monkeypatch.setattr("psutil.disk_partitions", lambda all: found)

    def run(*words, **flags):
        return leadline.run("model=oracle", "tracking=off", *words, project=tmp_path, **flags)

    share_cache(small_project(tmp_path).folder)
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    mounted(("/", "rw"), (tmp_path, "rw,direct"), (tmp_path, options))
    with pytest.raises(leadline.InputError, match="two nodes"):
        run("shards=2", "shard=0")
    with pytest.raises(leadline.InputError, match="two nodes"):
        run("hydra/launcher=submitit_slurm", multirun=True)
    mounted(("/", options), (tmp_path, "rw,flock,local_lock=none"))
    assert any(result.complete for result in run("shards=2", "shard=0").results)
