"""The order of a history's versions."""

from leadline.core.cells import DATA
from leadline.operations.config.request import Request
from leadline.operations.history import history_of
from leadline.operations.scored_versions import Scored
from leadline.results.scoresheets import ScoreSheet
from tests.support.literal_results import cell_rows, literal_table
from tests.support.toy import toy_study


def scored(version, digest):
    table = literal_table(cell_rows({"a": 1, "b": 0}), factors={DATA: version}, hashes={DATA: digest})
    return Scored(ScoreSheet(**dict(table.header), rows=table.rows), evaluate=None)


def test_versions_follow_the_studys_list_with_edited_and_unlisted_ones_in_place(tmp_path):
    study = toy_study(tmp_path)
    study.version_factors, study.listed_versions = (DATA,), lambda: ["v1", "v2", "v3"]
    stored = [("v3", "c"), ("v2", "old"), ("dropped", "d"), ("v1", "a"), ("v2", "new")]
    history = history_of(study, [scored(*each) for each in stored], Request())
    assert history.names == ["v1", "v2@old", "v2", "dropped", "v3"]
