"""What a curator is asked in a domain of the user's own: the `curation` part of the target schema."""

import re
from typing import Literal, Self

from pydantic import Field, model_validator

from leadline.core.records import Frozen

PAYLOAD = "data_payload_files"
SOIL_FILE_FIELDS = (PAYLOAD, "location_metadata_files", "sensor_metadata_files")
TAKEN = re.compile(
    r"package_id|doi|(curator_)?decision|confidence|exclusion_reason|open_questions|similar_dataset_reference"
    r"|correct|deferral|exemplar_match|flagged|vocabulary|documentation|executability|\w*_(files|f1|valid|composite)"
)


class BundleField(Frozen):
    """A question about a package. The curator's answer is scored under the field's name."""

    type: Literal["text", "number", "boolean"]
    description: str = ""
    vocabulary: dict[str, str] | None = Field(default=None, description="Allowed terms, with their meanings")
    bears_on: tuple[str, ...] = Field(
        default=(), description="What a wrong answer can spoil: `rows`, `locations`, or columns by name"
    )


class Curation(Frozen):
    files: dict[str, str] = Field(
        default={}, description="Kinds of file beside data_payload_files, each with what it holds"
    )
    fields: dict[str, BundleField] = {}

    @property
    def file_fields(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([PAYLOAD, *self.files]))

    @model_validator(mode="after")
    def _names_are_free(self) -> Self:
        if bad := [name for name in self.files if not re.fullmatch(r"[a-z]\w*_files", name)]:
            raise ValueError(f"end the name of a kind of file in _files, as in {bad[0]}_files")
        if bad := [
            name for name in self.fields if TAKEN.fullmatch(name) or not re.fullmatch(r"[a-z]\w*", name)
        ]:
            raise ValueError(
                f"a field cannot be named {bad[0]}. Use letters, digits and _, and no score's name"
            )
        return self
