import pytest

from leadline.core.errors import InputError
from leadline.studies.harmonization.schema import load_schema

START = "version: 1\nkey: [id]\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("version: 2\nkey: [id]", "version"),
        ("version: 1\nkey: []", "key"),
        (START + "columns: {other: {type: text}}", "the key names id"),
        (START + "columns: {id: {type: text}, ID: {type: text}}", "named twice"),
        (START + "columns: {id: {type: text, range: [0, 1]}}", "line 3.*only a number"),
        (START + "columns: {id: {type: number, range: [1, 0]}}", "lowest, highest"),
        (START + "columns: {id: {type: number, vocabulary: {a: b}}}", "only a text column"),
        (START + "tolerance: {absolute: -1}", "tolerance.absolute"),
        (START + "mapping: {categories: {depth: depth_m}}", "depth_m, which is not a column"),
        (START + "mapping: {absent: nothing}", "nothing is not under"),
        (START + "mapping: {transformations: {copy: {cues: ['(']}}}", "regular expression"),
    ],
)
def test_a_faulty_schema_is_refused_with_the_cause(tmp_path, text, message):
    (tmp_path / "schema.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_schema(tmp_path / "schema.yaml")


def test_a_schema_can_be_hashed_by_its_content():
    soil = load_schema()
    assert type(soil).model_validate_json(soil.model_dump_json()) == soil
