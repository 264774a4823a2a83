"""An agent's table is read in the schema's forms alone, while the gold and `leadline diff` stay lenient."""

import random
from datetime import UTC, datetime, timedelta, timezone

import pytest

from leadline.core.records import Outcome, Record
from leadline.core.storage.store import Store
from leadline.studies.harmonization.corpus.datasets import Gold, GoldTable
from leadline.studies.harmonization.schema import Schema
from leadline.studies.harmonization.scoring.harmonizer import Submission, equivalence, own_scores
from leadline.studies.harmonization.scoring.measures import Measures
from leadline.studies.harmonization.weights import ScoreWeights
from leadline.table_diff.comparison import compare_tables

TYPES = {"plot": "text", "day": "timestamp", "cover": "number", "stems": "integer", "mown": "boolean"}
SCHEMA = Schema(version=1, key=["plot"], columns={name: {"type": kind} for name, kind in TYPES.items()})
WEIGHTS = ScoreWeights(
    version="1",
    pass_marks={"output_equivalence": 0.95},
    output_equivalence={"cell_agreement": 0.5, "row_f1": 0.5},
    **{group: {"any": 1} for group in ("curator", "harmonizer", "end_to_end")},
)
HEADER = "plot,day,cover,stems,mown\n"
RIGHT = HEADER + "Höhe,2024-05-01,,3,false\n" + "".join(f"P{n},2024-05-31,7.5,1200,true\n" for n in range(60))
LOCAL = (RIGHT.replace(",", ";").replace("7.5", "7,5").replace("2024-05-31", "31.05.2024")).replace(
    "2024-05-01", "01.05.2024"
)


def judged(folder, given, gold=RIGHT):
    (folder / "gold.csv").write_bytes(gold.encode())
    (folder / "given.csv").write_bytes(given if isinstance(given, bytes) else given.encode())
    store = Store(folder / "store")
    files = {"harmonized.csv": store.keep_file(folder / "given.csv")}
    ran = Record(key="k", keyed={}, labels={}, outcome=Outcome(status="finished", files=files))
    submission, measures = Submission(execution=ran), Measures(SCHEMA, store, folder / "cache")
    found = equivalence(submission, Gold({}, {}, True, GoldTable.at(folder / "gold.csv")), measures, WEIGHTS)
    return found.success, own_scores(submission, measures)["schema_conformance"].value


# A person's `leadline diff table` takes each of these for the gold.
LEFT_UNDONE = {
    "local dates": RIGHT.replace("2024-05-31", "31.05.2024").replace("2024-05-01", "01.05.2024"),
    "worded dates": RIGHT.replace("2024-05-31", "31 May 2024"),
    "one worded date": RIGHT.replace("2024-05-31", "31 May 2024", 1),
    "a zone's name": RIGHT.replace("2024-05-31", "2024-05-30 19:00 EST"),
    "decimal commas": RIGHT.replace("7.5", '"7,5"'),
    "thousands": RIGHT.replace("1200", '"1,200.0"'),
    "yes and no": RIGHT.replace("true", "yes").replace("false", "no"),
    "semicolons": RIGHT.replace(",", ";"),
    "tabs": RIGHT.replace(",", "\t"),
    "all local": LOCAL,
    "a title": f"Meadow survey\n\n{RIGHT}",
    "a padded title": f"Meadow survey,,,,\n{RIGHT}",
    "units": RIGHT.replace(HEADER, f"{HEADER},yyyy-mm-dd,%,count,\n"),
    "other names": RIGHT.replace(HEADER, HEADER.upper()),
    "Windows-1252": RIGHT.encode("cp1252"),
    "UTF-16": RIGHT.encode("utf-16"),
}
BROKEN = {
    **{f"the code {code}": RIGHT.replace(",,", f",{code},") for code in ("-", "n.a.", "#N/A", ".")},
    "a ragged row": f"{RIGHT}Total,450\n",
    "a repeated header": RIGHT + HEADER,
    "a column twice": RIGHT.replace("stems", "cover"),
    "nothing": "",
    "no rows": HEADER,
}


@pytest.mark.parametrize("fault", [*LEFT_UNDONE, *BROKEN])
def test_a_table_in_another_form_fails_and_does_not_conform(tmp_path, fault):
    success, conformance = judged(tmp_path, (LEFT_UNDONE | BROKEN)[fault])
    assert success.value == 0
    assert conformance < 1
    assert fault in BROKEN or compare_tables(tmp_path / "gold.csv", tmp_path / "given.csv", SCHEMA).equal


def test_a_column_of_row_numbers_costs_only_conformance(tmp_path):
    numbered = "".join(f"{number or ''},{line}\n" for number, line in enumerate(RIGHT.splitlines()))
    success, conformance = judged(tmp_path, numbered)
    assert (success.value, conformance) == (1, 0.75)


def test_the_reason_names_the_column(tmp_path):
    success, _ = judged(tmp_path, LEFT_UNDONE["one worded date"])
    assert success.reason == "day is not in the form of its type in 1 row"


def test_gold_may_be_in_any_form_and_hold_words_among_its_numbers(tmp_path):
    assert judged(tmp_path, RIGHT, LOCAL)[0].value == 1
    censored = RIGHT.replace(",,", ",<0.1,")
    assert judged(tmp_path, censored, censored)[0].value == 1


@pytest.mark.parametrize("seed", range(4))
def test_what_programs_write_passes(tmp_path, seed):
    pick, day = random.Random(seed).choice, datetime(2024, 5, 31, tzinfo=UTC)
    days = [day.date(), day, day.isoformat(), f"{day:%FT%T}.000Z", f"{day:%F %R}"]
    days.append(day.astimezone(timezone(timedelta(hours=-7))).strftime("%FT%T%z"))
    rows = [HEADER.strip(), f'"Höhe",2024-05-01,{pick(["", "NA", "nan", "None"])},3,FALSE', ",,,,"]
    for n in range(60):
        cells = [f"P{n}", pick(days), pick([7.5, "+7.50", ".75E1", " 7.5", '"7.5"']), pick([1200, 1200.0])]
        rows.append(",".join(map(str, [*cells, pick([True, "true", "TRUE", 1])])))
    text = pick(["", "\ufeff"]) + "".join(row + pick(["\n", "\r\n"]) for row in rows)
    success, conformance = judged(tmp_path, text)
    assert (success.value, conformance) == (1, 1)
