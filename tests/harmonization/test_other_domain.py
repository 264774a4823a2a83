"""A study of net tows, made of configuration and finished tables alone."""

import json

import pytest
import yaml

from tests.support.harmonization import empty_lab, writing
from tests.support.needs import program
from tests.support.scripted import ScriptedServer

COLUMNS = {"net": {"type": "integer"}, "volume": {"type": "number", "measurement": True}}
WEIGHTS = {
    "version": "1",
    "pass_marks": {"output_equivalence": 0.95, "column_agreement": 0.95},
    "curator": {"decision": 0.5, "file_f1": 0.5},
    "output_equivalence": {"cell_agreement": 0.5, "row_f1": 0.5},
    "harmonizer": {"output_equivalence": 0.8, "mapping_f1": 0.2},
    "end_to_end": {"correct": 1},
}
# The second name goes on from the first.
VOLUMES = {"cruise_2019": 2, "cruise_2019_b": 3}
PROGRAM = """
import pandas
tows = pandas.read_csv("/data/raw/cruise_2019/tows.csv")
pandas.DataFrame({"net": tows.Net, "volume": tows.Litres / 1000}).to_csv("harmonized.csv", index=False)
"""


def rules(prose):
    return {"harmonization_mappings": {"volume": {"pattern_1": {"transformation": prose}}}}


@pytest.fixture
def lab(tmp_path):
    lab, entries = empty_lab(tmp_path), []
    for index, (name, volume) in enumerate(VOLUMES.items()):
        lab.write(f"raw/{name}/tows.csv", f"Net,Litres\n1,{volume}000\n")
        lab.write(f"tables/{name}.csv", f"net,volume\n1,{volume}\n")
        entries.append({"index": index, "dataset_identifier": name, **rules("Divide by 1000.")})
    lab.write("mapping.json", json.dumps(entries))
    lab.write("schema.yaml", yaml.safe_dump({"version": 1, "key": ["net"], "columns": COLUMNS}))
    lab.write("weights.yaml", yaml.safe_dump(WEIGHTS))
    corpus = {"mapping": "mapping.json", "raw": "raw", "tables": "tables"}
    return lab.configure(corpus, target="schema.yaml", weights="weights.yaml")


def test_each_table_goes_to_the_longest_name_that_fits(lab):
    tables = [fold.target.gold.table.path.stem for fold in lab.study().folds.values()]
    assert tables == list(VOLUMES)


def test_right_work_loses_nothing_for_labels_that_the_gold_lacks(lab):
    program("bwrap")
    bundle = {"curator_decision": "INCLUDE", "data_payload_files": ["tows.csv"]}
    files = {"bundle.json": json.dumps(bundle), "mapping.json": json.dumps(rules("Litres to cubic metres."))}
    with ScriptedServer() as server:
        server.script = writing(files | {"harmonize.py": PROGRAM})
        lab.served_by(server)
        (result,) = lab.run("model=scripted", "condition=end-to-end", "cases=[d00]").results
    assert (result.value("file_f1"), result.value("mapping_f1")) == (None, None)
    assert (result.value(), result.value("curator_composite"), result.value("harmonizer_composite")) == (
        1,
        1,
        1,
    )
    assert "locations.csv" not in server.requests[-1].prompt
