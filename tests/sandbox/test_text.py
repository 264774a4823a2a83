"""Cutting output and rewriting paths, as pure functions."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leadline.sandbox.backends.process import Capture
from leadline.sandbox.host_paths import HostPaths


@given(st.lists(st.text("ab\n", min_size=1)), st.integers(0, 30))
def test_capture_does_not_depend_on_how_the_stream_was_split(chunks, keep):
    lines, whole = [], "".join(chunks)
    split, joined = Capture(keep, lines.append), Capture(keep)
    for chunk in chunks:
        split.feed(chunk.encode())
    split.flush()
    joined.feed(whole.encode())
    assert split.text() == joined.text()
    assert split.dropped == max(0, len(whole) - keep)
    assert lines == whole.splitlines()


@pytest.fixture
def translation(tmp_path):
    (tmp_path / "shown" / "raw").mkdir(parents=True)
    return HostPaths(tmp_path).translation(tmp_path / "shown", Path("/host/work"), {8123: 40000})


@pytest.mark.parametrize(
    "text",
    [
        *(
            "ls /data",
            "ls /data/",
            "ls /data/*",
            "'/data/raw/x'",
            "--in=/data/raw",
            "${X:-/data}",
            "a\\n/data/raw",
        ),
        *(
            'f"/data/raw/{x}"',
            "file:///workspace/a",
            ">/workspace/a",
            "in /workspace.",
            "http://127.0.0.1:8123/v1",
        ),
    ],
)
def test_paths_go_out_and_come_back(translation, text):
    assert translation.to_host(text) != text
    assert translation.from_host(translation.to_host(text).encode()).decode() == text


@pytest.mark.parametrize(
    "text",
    [
        *("./data/raw", "a/data/raw", "$X/data", '"$X"/data/raw', "{x}/data/raw", "/database", "/data.csv"),
        *("/data/raw2", "/workspaces", "https://a.example/data/raw", "x + '/data/a.csv'", "127.0.0.1:81234"),
    ],
)
def test_other_paths_are_left_alone(translation, text):
    assert translation.to_host(text) == text
