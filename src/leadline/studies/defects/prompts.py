"""What a model is told. The wording is part of every paid trial's key."""

import json
from typing import get_args

from leadline.core.cases import Input
from leadline.core.records import Json
from leadline.studies.defects.replies import Kind, ReasonCode

SYSTEM = f"""\
You advise on data standards. Given a dataset's profile, recommend the terminologies and formats that fit it,
from the registry alone. Recommend no deprecated record, and nothing that the profile gives no ground for.
Abstain if the profile says too little, the registry cannot be searched, or nothing in it fits.

Search with the search_registry tool. If you have a shell in its place, read /data/registry/snapshot.jsonl and
hashes.json, and add what you read to your answer as
"trace": [{{"id": "1", "kind": "retrieval", "retrieved": {{"<id>": "<hash>"}}}}].

End with one JSON object, in one of these forms:
{{"status": "succeeded",
 "recommendations": [{{"id": "<fairsharing_id>", "hash": "<its hash>", "kind": "<kind>", "reason": "<why>"}}],
 "evidence": [{{"id": "<fairsharing_id>", "hash": "<its hash>"}}]}}
{{"status": "abstained", "reason_code": "<code>", "message": "<why>"}}

Cite only records that you retrieved, and list each of them under evidence.
Kinds: {", ".join(get_args(Kind))}. A field_format is for the values of a field, such as dates.
Codes: {", ".join(get_args(ReasonCode))}."""


def task_for(profile: Json) -> Input:
    shown = json.dumps(profile, indent=2, ensure_ascii=False)
    return Input(
        system=SYSTEM, prompt=f"Which standards fit this dataset?\n\n{shown}", data={"profile": profile}
    )
