import pytest

from leadline.core.errors import InputError
from leadline.core.records import Frozen
from leadline.data.tables.sheets import load_sheet


class Record(Frozen):
    id: str
    answer: str = ""
    tol_abs: float | None = None
    group: str | None = None
    held_out: bool = False


@pytest.fixture
def records(tmp_path):
    def load(text):
        (path := tmp_path / "sheet.csv").write_text(text, encoding="utf-8")
        return list(load_sheet(path, Record, numbers=["tol_abs"], mixed=["answer"]).values())

    return load


def sheet(separator, **columns):
    rows = enumerate(zip(*columns.values(), strict=True))
    lines = [["id", *columns], *([f"R{number}", *cells] for number, cells in rows)]
    return "".join(separator.join(f'"{cell}"' for cell in line) + "\n" for line in lines)


@pytest.mark.parametrize(
    ("separator", "cells", "values"),
    [
        (";", ["0,5", "1,234", "1.204,5", "1\xa0204,5"], [0.5, 1.234, 1204.5, 1204.5]),
        (";", ["1,234", "7"], [1.234, 7]),
        (";", ["1.234", "7"], [1.234, 7]),
        ("\t", ["0,5", "1,234"], [0.5, 1.234]),
        (",", ["0.5", "1,234", "1,204.5", "1.234", "1e-6"], [0.5, 1234, 1204.5, 1.234, 1e-6]),
        (",", ["1", "NA", "n/a", "NaN", "-", ""], [1, None, None, None, None, None]),
    ],
)
def test_numbers_are_read_by_the_files_decimal_mark(records, separator, cells, values):
    assert [each.tol_abs for each in records(sheet(separator, tol_abs=cells))] == values


@pytest.mark.parametrize(
    ("text", "answers"),
    [
        (sheet(";", answer=["16,125", "7", "NA"]), ["16.125", "7", "NA"]),
        (sheet(";", answer=["2,5 m", "1.234,5", "12,5%"]), ["2.5 m", "1234.5", "12.5%"]),
        (sheet(";", answer=["1,2-butanediol", "3, 4", "007"]), ["1,2-butanediol", "3, 4", "007"]),
        (sheet(",", answer=["16,5", "1,234"]), ["16.5", "1.234"]),
        (sheet(",", answer=["1,234", "7"]), ["1,234", "7"]),
        (sheet(",", answer=["16,5", "1,234"], tol_abs=["0.5", "1"]), ["16,5", "1,234"]),
        (sheet(";", answer=["16.5", "1,234"], tol_abs=["0,5", "1"]), ["16.5", "1234"]),
    ],
)
def test_answers_change_only_in_a_file_with_decimal_commas(records, text, answers):
    assert [each.answer for each in records(text)] == answers


@pytest.mark.parametrize(
    "text",
    [
        sheet(",", tol_abs=["7", "1,234"]),
        sheet(";", tol_abs=["0,5", "1.234"]),
        sheet(";", answer=["0,5", "1.234"]),
        sheet(";", answer=["0,5", "1,234", "0.5"]),
    ],
)
def test_an_ambiguous_number_is_refused(records, text):
    with pytest.raises(InputError, match=r"line 3: .* is ambiguous. Write 1234 or 1\.2340"):
        records(text)


def test_na_is_empty_unless_it_is_an_id(records):
    assert records("id,group,held_out\nNA,NA,NA\nB,none,TRUE\n") == [
        Record(id="NA"),
        Record(id="B", group="none", held_out=True),
    ]


def test_labels_that_differ_only_in_case_get_a_note(records, caplog):
    records("id,answer,group\nA,yes,Eggs\nB,Yes,eggs\n")
    [note] = caplog.messages
    assert "'group' has 'Eggs' and 'eggs'" in note


def test_other_columns_are_left_out_with_a_note(records, caplog):
    assert records("id,answer,Remarks\nA,5,checked\n") == [Record(id="A", answer="5")]
    assert "not read: Remarks" in caplog.text


@pytest.mark.parametrize(
    ("found", "meant"), [("Tolerance", "tol_abs"), ("heldout", "held_out"), ("anwser", "answer")]
)
def test_a_misnamed_column_is_refused(records, found, meant):
    with pytest.raises(InputError, match=f"'{found}' is not known. Name it {meant}"):
        records(f"id,{found}\nA,1\n")


@pytest.mark.parametrize(
    "top",
    [
        "id,answer,tol_abs\n",
        "Question,,Marking\nid,answer,tol_abs\n",
        "Group,A,Answer\nID,Answer,Tol abs\n",
        "id,answer,tol_abs\n,,m\n",
    ],
)
def test_the_expected_names_show_the_header_and_an_id_shows_data(records, top):
    found = records(top + "H,(no data),\nR2,5,1\nR3,6,2\n")
    assert [each.id for each in found] == ["H", "R2", "R3"]
