import gzip
import io
import json
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import Field

from leadline.core.errors import InputError
from leadline.core.records import Frozen
from leadline.data.notes import doubts_raised
from leadline.data.text import decoded, parse_json_lines, read_json, read_start, read_text
from leadline.data.yaml_files import load_yaml, read_yaml, yaml_text


class Question(Frozen):
    id: str
    text: str | None = None
    tolerance: float = 0
    held_out: bool = False
    tags: tuple[str, ...] = ()
    tier: Literal["1", "2"] = "1"


class Questions(Frozen):
    release: str = ""
    questions: list[Question] = []


def declared(content, encoding):
    return "".join(decoded(io.BytesIO(content), "It", encoding))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "file"

    def save(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_text_is_the_same_however_it_was_saved(saved, encoding, ending):
    content = f"Crête – 5 °C{ending}€{ending}".encode(encoding)
    assert read_text(saved(content)) == read_text(saved(gzip.compress(content))) == "Crête – 5 °C\n€\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("температура".encode("cp1251"), "neither Unicode nor Windows-1252"),
        ("é ".encode() + "é".encode("cp1252"), "mixes UTF-8"),
        ("abc".encode("utf-16")[:-1], "UTF-16 but is damaged"),
        (b"some\0thing else", "not a text file"),
        (gzip.compress(b"abc", mtime=0)[:-6], "damaged gzip"),
    ],
)
def test_unreadable_text_names_the_cause(saved, content, cause):
    with pytest.raises(InputError, match=cause):
        read_text(saved(content))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    "text", ["°", "→\tdepth\n→\t→\n" * 50, "δ13C\tδ13C\n" * 50, "# coding: cp1252\né"], ids=range(4)
)
def test_unicode_is_never_taken_for_another_encoding(saved, caplog, encoding, text):
    assert read_text(saved(text.encode(encoding))) == text
    assert not caplog.text


@pytest.mark.parametrize("text", ["El Niño", "½", "price\n1€\n2€\n3€\n"], ids=range(3))
def test_a_file_that_is_not_unicode_gets_a_note_that_names_its_encoding(saved, caplog, text):
    assert read_text(saved(text.encode("cp1252"))) == text
    assert "read as Windows-1252" in caplog.text


@pytest.mark.parametrize("encoding", ["windows-1250", "utf-8", "utf-16-le", "iso-8859-2"])
def test_a_declared_encoding_is_believed(caplog, encoding):
    assert declared("Łódź\r\n".encode(encoding), encoding) == "Łódź\n"
    assert declared("Łódź".encode("utf-8-sig"), "utf-8") == "Łódź"
    assert not caplog.text


@pytest.mark.parametrize(
    ("encoding", "cause"),
    [("utf-8", "declared as UTF-8"), ("ansi?", "not an encoding"), ("hex", "not an enc")],
)
def test_a_wrong_declaration_is_refused(encoding, cause):
    with pytest.raises(InputError, match=cause):
        declared("Crête".encode("cp1252"), encoding)


@pytest.mark.parametrize(
    ("text", "encoding", "is_doubted"),
    [
        ("Łódź", "cp1250", True),
        ("Poznań", "cp1250", True),
        ("Muğla", "cp1254", True),
        ("Zürich, 5 °C, 2 µg/m³, £5, 3 km²", "cp1252", False),
    ],
)
def test_a_code_page_that_spells_a_word_otherwise_is_a_doubt(saved, text, encoding, is_doubted):
    with doubts_raised() as doubts:
        read_text(saved(text.encode(encoding)))
    assert (encoding in str(doubts)) == bool(doubts) == is_doubted


def test_a_file_past_the_limit_is_refused_when_unpacked(saved):
    with pytest.raises(InputError, match="limit of 1 MB"):
        read_text(saved(gzip.compress(b"a" * 2**21)), limit=2**20)


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    with pytest.raises(InputError, match="absent does not exist"):
        read_text(tmp_path / "absent")
    with pytest.raises(InputError, match="is not a file"):
        read_text(tmp_path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"a": 1,\n"b": }', "line 2, column 6"),
        ('{"a": 1, "a": 2}', "'a' is repeated"),
        ("[" * 101 + "]" * 101, "nested deeper"),
        ("[" * 100_000, "nested deeper"),
        ("1" * 5000, "thousands of digits"),
        ("", "is empty"),
    ],
    ids=range(6),
)
def test_bad_json_names_the_cause(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read_json(saved(text))


def test_json_lines_are_numbered():
    assert parse_json_lines('{"a": 1}\n\n{"a": 2}\n', "f") == {1: {"a": 1}, 3: {"a": 2}}
    with pytest.raises(InputError, match="line 3, column 7"):
        parse_json_lines('{"a": 1}\n\n{"a": }\n', "f")
    with pytest.raises(InputError, match="one object on each line"):
        parse_json_lines(json.dumps([{"a": 1}], indent=2), "f")


@pytest.mark.parametrize(("encoding", "size"), [("utf-8", 7), ("utf-8-sig", 10), ("utf-16", 14)])
def test_the_start_of_a_file_is_decoded(saved, encoding, size):
    assert read_start(saved("Crête,depth".encode(encoding)), size) == "Crête,"


def test_yaml_has_no_traps(saved):
    text = "a: 1e-6\nb: no\nc: 007\nd: 12:30\ne: 2026-10-21\nf: '1'\ng: 0x1F\non: True\n2026.10: ~\n"
    assert read_yaml(saved(text)) == {
        "a": 1e-6,
        "b": "no",
        "c": "007",
        "d": "12:30",
        "e": "2026-10-21",
        "f": "1",
        "g": "0x1F",
        "on": True,
        "2026.10": None,
    }


def test_a_model_gets_text_as_it_was_spelled(saved):
    text = """
        release: 2026.10
        questions:
          - {id: 007, text: True, tolerance: 1e-6, held_out: no, tags: [1.50, 2020, no], tier: 2}
          - {id: 1e3, text: null, held_out: yes}
    """
    assert load_yaml(saved(text), Questions) == Questions(
        release="2026.10",
        questions=[
            Question(id="007", text="True", tolerance=1e-6, tags=("1.50", "2020", "no"), tier="2"),
            Question(id="1e3", held_out=True),
        ],
    )


def test_a_wrong_item_is_named_by_id_and_line(saved):
    text = "questions:\n  - id: R1\n  - id: R2\n    tolerance: wide\n    colour: red\n  - text: no id\n"
    with pytest.raises(InputError) as refusal:
        load_yaml(saved(text), Questions)
    _, tolerance, colour, unnamed = (line.strip() for line in str(refusal.value).splitlines())
    assert tolerance.startswith("line 4, id R2: questions.1.tolerance:")
    assert colour == "line 5, id R2: questions.1.colour: unknown key"
    assert unnamed.startswith("line 6: questions.2.id:")


def test_a_list_whose_only_item_is_wrong_is_not_called_empty(saved):
    class Some(Frozen):
        questions: tuple[Question, ...] = Field(min_length=1)

    with pytest.raises(InputError, match=r"id R1: questions.0.held_out: .*\(found no value\)$"):
        load_yaml(saved("questions:\n- id: R1\n  held_out:\n"), Some)
    with pytest.raises(InputError, match="at least 1 item"):
        load_yaml(saved("questions: []"), Some)


def test_anchors_and_merges_work(saved):
    text = "a: &base {x: 1, y: 2}\nb:\n  y: 3\n  <<: *base\n"
    assert read_yaml(saved(text))["b"] == {"x": 1, "y": 3}
    assert read_yaml(saved("a: &x 1\nb: *x\nc: &x 2\nd: *x\n")) == {"a": 1, "b": 1, "c": 2, "d": 2}


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))
TOWER = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 2000))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: 1\nb: 2\na: 3\n", "line 3: the key 'a' repeats line 1"),
        ("a:\n\tb: 1\n", "line 2.*not tabs"),
        ("a: Count: all\n", "line 1.*in quotes"),
        ("a: 1\n---\nb: 2\n", "line 3: a second document"),
        ("a: !!python/name:os.getcwd\n", "tag .* is not read"),
        ("a: &a [*a]\n", "no &a is defined"),
        ("a: {{name}}\n", "a key must be text"),
        ("a: 1\nb: \x07\n", "line 2 holds a control character"),
        ("[" * 5000 + "]" * 5000, "nested deeper"),
        (BOMB, "aliases written out"),
        (TOWER, "aliases written out"),
    ],
    ids=range(11),
)
def test_bad_yaml_names_the_cause(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read_yaml(saved(text))


def test_text_cut_short_by_a_hash_is_refused(saved):
    assert read_yaml(saved("a: é é # fine\nb: 'cast #5?'\n")) == {"a": "é é", "b": "cast #5?"}
    with pytest.raises(InputError, match="line 2: the text would end at ' #'"):
        read_yaml(saved("a: é é # fine\nb: café at cast #5?\n"))


WORDS = st.text(st.characters(codec="ascii"), max_size=8)
VALUES = st.none() | st.booleans() | st.integers() | st.floats(-1e90, 1e90) | WORDS


@given(st.recursive(VALUES, lambda inner: st.lists(inner) | st.dictionaries(WORDS, inner), max_leaves=8))
def test_json_reads_the_same_as_yaml(saved, value):
    path = saved(json.dumps(value))
    assert read_yaml(path) == read_json(path) == value


@given(st.text("ab1 \n\t:-[]{},&*!|>'\"#<?%", max_size=30))
def test_any_yaml_is_read_or_refused(saved, text):
    try:
        assert isinstance(load_yaml(saved(text), Questions), Questions)
    except InputError as refusal:
        assert "file" in str(refusal)


def test_text_that_looks_like_a_value_is_written_so_that_it_stays_text(saved):
    content = {"1E3": ["1E3", "1e-6", ".5", "tRUE", "nUll", "", "007", "a b", 1000.0, 1e-7, 3, True, None]}
    assert repr(read_yaml(saved(yaml_text(content)))) == repr(content)
