"""Every back end keeps the contract of `Command` and `Completed`."""

import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.support.needs import REPOSITORY
from tests.support.sandboxes import EVERY, Sleeper, eventually

pytestmark = pytest.mark.parametrize("choice", EVERY)


def test_streams_and_exit_code_come_back(rig):
    done = rig.run(r"cat; printf 'é\377' >&2; exit 7", stdin="ü\n")
    assert (done.exit_code, done.stdout, done.stderr, done.timed_out) == (7, "ü\n", "é\ufffd", False)


@pytest.mark.parametrize(
    ("script", "code"), [("kill -KILL $$", 137), (["no-such-program"], 127), ("a\0b", 126), ("exit 1", 1)]
)
def test_a_commands_own_failure_is_an_exit_code(rig, script, code):
    assert rig.run(script).exit_code == code


def test_killing_its_own_process_group_is_not_a_failure_of_the_sandbox(rig):
    assert rig.run("kill -KILL 0").exit_code != 0


def test_large_input_neither_blocks_nor_needs_a_reader(rig):
    text = "x" * 400_000
    assert rig.run("cat", stdin=text).stdout == text
    assert rig.run("true", stdin=text).exit_code == 0


def test_only_the_commands_environment_is_passed(rig, monkeypatch):
    monkeypatch.setenv("PLANTED", "planted-secret")
    output = rig.run("env", environment={"GIVEN": "/workspace/x"}).stdout
    assert "planted-secret" not in output
    assert {"GIVEN=/workspace/x", "DATA_DIR=/data", "HOME=/tmp", "TZ=UTC"} <= set(output.splitlines())


def test_paths_work_and_read_the_same(rig):
    mounts = [rig.mount("raw", {"a b/x.csv": "1\n"})]
    script = """
        pwd; find /data; cat /data/raw/*/x.csv "$DATA_DIR/raw/a b/x.csv"; mkdir data; echo 2 > ./data/raw
        cat /workspace/data/raw; echo 'realpath /data/raw' > saved.sh; cat /data/raw/absent; bash
    """
    done = rig.run(script, mounts=mounts, stdin="ls -d /data/raw; ls -d /workspace")
    assert done.stdout.splitlines() == [
        *("/workspace", "/data", "/data/raw", "/data/raw/a b", "/data/raw/a b/x.csv", "1", "1", "2"),
        *("/data/raw", "/workspace"),
    ]
    assert done.stderr == "cat: /data/raw/absent: No such file or directory\n"
    assert rig.run("bash saved.sh; ls -A", mounts=mounts).stdout == "/data/raw\ndata\nsaved.sh\n"


def test_a_flood_keeps_its_start_and_end(rig):
    done = rig.run("echo start; yes /workspace | head -n 1000000; echo end", keep_bytes=100)
    assert done.stdout.startswith("start\n/workspace\n") and done.stdout.endswith("/workspace\nend\n")
    assert done.dropped_bytes == 11_000_010 - 100
    assert len(done.stdout) < 140


def test_an_endless_flood_meets_the_deadline(rig):
    assert rig.run("yes >&2", seconds=0.3).timed_out


def test_lines_arrive_while_the_command_runs(rig):
    lines = []

    def on_line(line):
        lines.append(line)
        (rig.folder / "seen").touch()

    rig.run("echo one; until [ -e seen ]; do sleep 0.02; done; printf '\\ntwo'", on_line=on_line)
    assert lines == ["one", "", "two"]


def test_a_failing_line_handler_kills_the_command(rig):
    sleeper = Sleeper()
    with pytest.raises(ZeroDivisionError):
        rig.run(f"{sleeper.command} & echo go; wait", on_line=lambda line: 1 / 0)
    assert eventually(lambda: not sleeper.count())


def test_stop_kills_children_that_left_the_session(rig):
    sleeper = Sleeper()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(rig.run, f"trap '' TERM; setsid {sleeper.command} & {sleeper.command}")
        assert eventually(lambda: sleeper.count() == 2)
        rig.stop.set()
    assert (running.result().exit_code, running.result().timed_out) == (137, False)
    assert eventually(lambda: not sleeper.count())


def test_the_deadline_holds_for_a_command_that_closed_its_output(rig):
    sleeper = Sleeper()
    assert rig.run(f"exec >&- 2>&-; {sleeper.command}", seconds=0.3).timed_out
    assert eventually(lambda: not sleeper.count())


def test_background_jobs_end_with_the_call(rig):
    sleeper = Sleeper()
    done = rig.run(f"{sleeper.command} & echo left", seconds=60)
    assert (done.stdout, done.exit_code, done.timed_out) == ("left\n", 0, False)
    assert eventually(lambda: not sleeper.count())


def test_an_interrupt_lets_the_command_say_its_last_words(rig):
    script = "trap 'echo cost; exit 0' INT; echo ready; while :; do sleep 0.05; done"
    done = rig.run(script, interrupt_first=True, on_line=lambda line: rig.stop.set())
    assert done.stdout == "ready\ncost\n"


def test_nothing_outlives_a_killed_runner(rig, choice):
    sleeper = Sleeper()
    code = (
        "import pathlib, sys; from tests.support.sandboxes import Rig\n"
        "Rig(sys.argv[1], pathlib.Path(sys.argv[2])).run(f'{sys.argv[3]} & {sys.argv[3]}')"
    )
    arguments = [choice, rig.project / "second", sleeper.command]
    with subprocess.Popen([sys.executable, "-c", code, *arguments], cwd=REPOSITORY) as runner:
        started = eventually(lambda: sleeper.count() == 2)
        runner.kill()
    assert started
    assert eventually(lambda: not sleeper.count())


def test_nothing_outlives_a_runner_killed_while_the_sandbox_starts(rig, choice):
    sleeper = Sleeper()
    code = """
import os, pathlib, sys, time
from tests.support.sandboxes import Rig
rig = Rig(sys.argv[1], pathlib.Path(sys.argv[2]))
rig.run("true")
for milliseconds in range(30):
    if (runner := os.fork()) == 0:
        rig.run(sys.argv[3])
    time.sleep(milliseconds / 1000)
    os.kill(runner, 9)
    os.waitpid(runner, 0)
rig.run("sleep 0.2")
"""
    arguments = [choice, rig.project / "second", sleeper.command]
    subprocess.run([sys.executable, "-c", code, *arguments], cwd=REPOSITORY, check=True)
    assert eventually(lambda: not sleeper.count())


def test_memory_is_capped(rig):
    done = rig.run(["python", "-c", "bytearray(300 * 2**20)"], limits={"memory_mb": 100})
    assert "MemoryError" in done.stderr


def test_each_file_is_capped(rig):
    assert rig.run("head -c 3000000 /dev/zero > big", limits={"file_mb": 1}).exit_code == 153
    assert (rig.folder / "big").stat().st_size == 2**20


def test_a_full_folder_kills_the_writer_and_allows_only_deleting(rig):
    limits = {"workspace_mb": 2}
    done = rig.run("for i in 1 2 3; do head -c 1000000 /dev/zero > $i; done; sleep 60", limits=limits)
    assert "over its limit of 2 MB" in done.stderr and not done.timed_out
    assert rig.run("echo more > more", limits=limits).exit_code != 0
    assert rig.run("sleep 0.25; rm 1 2 3", limits=limits).exit_code == 0
    assert rig.run("echo more > more", limits=limits).exit_code == 0


def test_too_many_processes_are_killed(rig, monkeypatch):
    monkeypatch.setattr("leadline.sandbox.backends.backend.MAX_PROCESSES", 20)
    sleeper = Sleeper()
    done = rig.run(f"for i in $(seq 25); do {sleeper.command} & done; wait", seconds=60)
    assert "[killed: more than 20 processes" in done.stderr
    assert eventually(lambda: not sleeper.count())


def test_a_service_is_reached_through_a_socket_with_a_long_path(rig, monkeypatch):
    folder = rig.project / ("long" * 30)
    folder.mkdir()
    monkeypatch.chdir(folder)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("service")
        listener.listen()

        def shout():
            while True:
                with listener.accept()[0] as client:
                    if heard := client.recv(99):
                        return client.sendall(heard.upper())

        threading.Thread(target=shout, daemon=True).start()
        script = 'exec 3<>"/dev/tcp/${AT/://}"; echo hello >&3; cat <&3; echo $AT'
        done = rig.run(script, services={8123: folder / "service"}, environment={"AT": "127.0.0.1:8123"})
    assert done.stdout == "HELLO\n127.0.0.1:8123\n"


def test_concurrent_calls_leak_no_descriptor(rig):
    rig.run("true")
    before = psutil.Process().num_fds()
    with ThreadPoolExecutor(4) as pool:
        outputs = list(pool.map(lambda number: rig.run(f"echo {number}").stdout, range(8)))
    assert outputs == [f"{number}\n" for number in range(8)]
    assert psutil.Process().num_fds() <= before
