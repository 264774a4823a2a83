import copy
import itertools

import pytest

from leadline.core.errors import InputError
from leadline.studies.defects.mutations import SHIPPED, DefectRecipe, broken

BASE = {
    "schema_class": "DatasetProfile",
    "title": "Tides",
    "keywords": ["a", "b", "c"],
    "media_types": [],
    "fields": [{"name": "at", "field_type": "datetime"}, {"name": "height"}],
}
COUNTER = itertools.count()


def shouting(profile):
    profile["title"] = profile["title"].upper()
    return profile


@pytest.mark.parametrize(
    ("recipe", "changed"),
    [
        ({"drop": ["keywords.0", "keywords.2", "keywords.2"]}, {"keywords": ["b"]}),
        ({"drop": ["fields.*.field_type"]}, {"fields": [{"name": "at"}, {"name": "height"}]}),
        ({"empty": ["title", "keywords"]}, {"title": "", "keywords": []}),
        ({"replace": {"keywords.1": "x", "themes": ["y"]}}, {"keywords": ["a", "x", "c"], "themes": ["y"]}),
        ({"_target_": f"{__name__}.shouting"}, {"title": "TIDES"}),
    ],
)
def test_a_users_defect_works_on_a_copy(recipe, changed):
    base = copy.deepcopy(BASE)
    assert broken(base, "own", {"own": DefectRecipe.model_validate(recipe)}, "here") == BASE | changed
    assert base == BASE


@pytest.mark.parametrize(
    ("defect", "message"),
    [
        (SHIPPED["drop-media-types"], "changes nothing"),
        (DefectRecipe(replace={"title": "Tides"}), "changes nothing"),
        (DefectRecipe(drop=["title", "keyword"]), "nothing at 'keyword'"),
        (lambda profile: profile | {"title": str(next(COUNTER))}, "another result each time"),
        (lambda profile: profile.clear(), "must return the broken base"),
        (lambda profile: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_defect_that_tests_nothing_is_refused(defect, message):
    with pytest.raises(InputError, match=f"case x: the defect 'own' .*{message}"):
        broken(BASE, "own", {"own": defect}, "case x")


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        (
            "cases.yaml",
            "defect: off-domain",
            "defect: off-topic",
            "soil-off-domain: there is no defect named",
        ),
        ("cases.yaml", "base: ocean", "base: sea", "ocean-baseline: there is no base 'sea'"),
        ("cases.yaml", "id: ocean-baseline", "id: soil-baseline", "soil-baseline is repeated"),
        ("cases.yaml", "exclude: [foodon", "exclude: [fodon", "fodon is not in the registry"),
        ("cases.yaml", "exclude: [foodon", "exclude: [csv", "line .*csv may be listed only once"),
        ("cases.yaml", "include: [csv]", "include: [mged]", "mged is deprecated"),
        ("cases.yaml", "kinds_absent", "kind_absent", "line .*kind_absent: unknown key"),
        ("cases.yaml", "status: succeeded", "status: abstained", "only a run that succeeded"),
        ("bases/soil.json", '"themes"', '"theme"', "soil.json is not valid"),
        ("policy.yaml", "actions_requiring", "actions_needing", "unknown key"),
        ("ranking.yaml", "lexical: 0.5", "lexical: -1", "line .*weights.lexical"),
        ("snapshot.jsonl", '"tsv"', '"csv"', "line 2: the id csv is repeated"),
        ("snapshot.jsonl", '"deprecated"', '"withdrawn"', "status: Input should be 'ready'"),
        ("snapshot.jsonl", '"tsv",', '"tsv"', "line 2.* is not valid JSON"),
        ("../../conf/study/standards.yaml", "drop-field-types:", "off-domain:", "off-domain is shipped"),
    ],
)
def test_bad_gold_is_refused_before_anything_runs(standards, file, old, new, message):
    standards.edit(f"gold/standards/{file}", old, new)
    with pytest.raises(InputError, match=message):
        standards.run()
    assert not (standards.folder / ".leadline" / "store" / "trials").exists()


def test_files_saved_on_windows_give_the_same_trials(standards):
    before = standards.one()
    for name in ("cases.yaml", "snapshot.jsonl", "bases/soil.json", "policy.yaml", "ranking.yaml"):
        path = standards.folder / "gold/standards" / name
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    after = standards.one()
    assert (after.trial.key, after.grade) == (before.trial.key, before.grade)
