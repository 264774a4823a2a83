"""Keeps the results of slow, pure work in the cache, under the hash of all that went in."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from leadline.core.disk.cache import cached
from leadline.core.evaluations import code_hash
from leadline.core.hashing import hash_json

Model = TypeVar("Model", bound=BaseModel)


def memoized(cache: Path, model: type[Model], inputs: object, compute: Callable[[], Model]) -> Model:
    path = cache / "harmonization" / f"{hash_json([model.__name__, code_hash(), inputs])}.json"
    return cached(path, model, compute)


def json_text(value: Any) -> str:
    return json.dumps(value, indent=2) + "\n"
