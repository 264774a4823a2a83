import os
import pickle
import sys

import pytest

from leadline.core.errors import InputError, TrialError
from leadline.sandbox import open_sandbox
from tests.support import needs
from tests.support.sandboxes import Rig


@pytest.fixture
def install_bwrap(tmp_path, monkeypatch):
    def install(script):
        program = tmp_path / "bin" / "bwrap"
        program.parent.mkdir(exist_ok=True)
        program.write_text(f"#!/bin/bash\n{script}\n")
        program.chmod(0o755)
        monkeypatch.setenv("PATH", str(program.parent), prepend=os.pathsep)

    return install


def test_an_unknown_choice_lists_the_known_ones(tmp_path):
    with pytest.raises(InputError, match="auto, bubblewrap, sandbox-runtime, none"):
        open_sandbox("docker", tmp_path)


@pytest.mark.parametrize("choice", ["auto"])
def test_auto_takes_bubblewrap(rig):
    assert (rig.sandbox.name, rig.sandbox.refusal) == ("bubblewrap", None)
    assert pickle.loads(pickle.dumps(rig.sandbox)).name == "bubblewrap"


def test_the_probe_waits_for_first_use_and_runs_once(tmp_path, install_bwrap):
    log = tmp_path / "starts"
    install_bwrap(f'[ "$1" = --help ] || echo start >> {log}; exit 1')
    sandbox = open_sandbox("auto", tmp_path / "cache")
    assert not log.exists()
    assert sandbox.name == "none" and sandbox.refusal
    assert log.read_text() == "start\n"


def test_auto_without_bubblewrap_runs_trusted_commands_only(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    rig = Rig("auto", tmp_path)
    assert rig.sandbox.name == "none"
    assert rig.run("echo ran", trusted=True).stdout == "ran\n"
    with pytest.raises(InputError, match=r"(?s)not installed.*apt install bubblewrap.*sandbox=none"):
        rig.run("echo ran")


def test_a_back_end_asked_for_by_name_never_falls_back(tmp_path, install_bwrap):
    install_bwrap("echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
    with pytest.raises(InputError, match=r"(?s)uid map.*AppArmor"):
        Rig("bubblewrap", tmp_path).run("true", trusted=True)


def test_macos_asks_for_sandbox_runtime(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "platform", "darwin")
    assert "npm install -g @anthropic-ai/sandbox-runtime" in open_sandbox("auto", tmp_path).refusal


def test_a_later_failure_to_start_is_not_the_agents(rig):
    with pytest.raises(TrialError, match=r"did not start: bwrap: .*absent"):
        rig.run("true", programs=[rig.project / "absent"])


@pytest.mark.slow
@pytest.mark.parametrize("choice", ["sandbox-runtime"])
def test_sandbox_runtime_failing_to_start_is_not_the_agents(rig, install_bwrap):
    assert rig.sandbox.refusal is None
    install_bwrap("echo 'bwrap: broken' >&2; exit 1")
    with pytest.raises(TrialError, match=r"did not start: .*broken"):
        rig.run("true")


def test_an_old_bubblewrap_is_given_no_option_that_it_lacks(tmp_path, install_bwrap):
    real, options = needs.program("bwrap"), tmp_path / "options"
    record = f'/bin/cat <&"$2" > {options}; shift 2; exec 99< {options}'
    install_bwrap(f'[ "$1" = --help ] && exit; {record}; exec {real} --args 99 "$@"')
    assert Rig("bubblewrap", tmp_path / "project").run("echo ran").stdout == "ran\n"
    given = set(options.read_text().split("\0"))
    assert "--tmpfs" in given and not given & {"--size", "--disable-userns"}


def test_bubblewrap_leaves_no_privilege_and_bounds_scratch_space(rig):
    script = (
        "whoami; grep CapEff /proc/self/status; for f in /tmp/a /tmp/b; do head -c 900k /dev/zero >$f; done"
    )
    done = rig.run(script, limits={"workspace_mb": 1})
    assert done.stdout == "agent\nCapEff:\t0000000000000000\n"
    assert "No space left" in done.stderr
