"""Hydra reads `conf/` and `params.yaml`. What it would misread is refused first."""

import pytest

from leadline.core.errors import InputError
from leadline.core.storage.project import Project
from leadline.operations.config.building import build_options
from leadline.operations.config.composition import composed
from leadline.operations.config.request import Request

STUDY = "conf/study/main.yaml"


@pytest.fixture
def compose(tmp_path):
    def run(name, content):
        (tmp_path / "conf" / "study").mkdir(parents=True)
        config = "defaults: [params, study: null, _self_]\nhydra: {searchpath: []}"
        for file, text in {"conf/config.yaml": config, "params.yaml": "", STUDY: "", name: content}.items():
            (tmp_path / file).write_bytes(text.encode() if isinstance(text, str) else text)
        return composed(Project(tmp_path, tmp_path), Request.parse(["study=main"]))

    return run


def test_numbers_and_quoted_text_are_read_as_written(compose):
    text = "\ufefftol: 1e-6\r\nshare: 0.10\r\nzero: 0\r\nname: '2026.10'\r\ntime: '1:30:00'\r\n"
    expected = {"tol": 1e-6, "share": 0.1, "zero": 0, "name": "2026.10", "time": "1:30:00"}
    assert compose(STUDY, text)["study"] == expected


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (STUDY, "a: 1\nrepeats: 010", "main.yaml, line 2: Hydra would not read 010 as written"),
        (STUDY, "times: [12:30]", "not read 12:30 as written"),
        (STUDY, "name: 4.10", "not read 4.10 as written"),
        (STUDY, "1: a\n1: b", "line 2: the key '1' repeats"),
        (STUDY, "title: é".encode("cp1252"), "main.yaml is not UTF-8"),
        (STUDY, "- a", "must hold lines of"),
        ("params.yaml", "a: 1".encode("utf-16"), "params.yaml is not UTF-8"),
        ("params.yaml", "studies: main", "line 1: write it as"),
        ("params.yaml", "studies:\n  main: v2", "line 2: write it as"),
        ("params.yaml", "a: " + "[" * 3000 + "]" * 3000, "nested deeper"),
        ("params.yaml", "a: &a [*a]", "no &a is defined"),
    ],
    ids=range(11),
)
def test_a_trap_is_named_with_its_file(compose, name, content, cause):
    with pytest.raises(InputError, match=cause):
        compose(name, content)


@pytest.mark.parametrize(("word", "read"), [("2026.10", "2026.1"), ("no", "False")])
def test_a_field_for_text_asks_for_quotes(compose, word, read):
    with pytest.raises(InputError, match=rf"read as {read}\). Put it in quotes"):
        build_options(compose("params.yaml", f"cases: [{word}]"))
