"""Changes a project's YAML files as a person would."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from leadline.core.disk.files import write_atomically


@contextmanager
def edited(path: Path) -> Iterator[Any]:
    """A YAML file's content, to change in place. Its comments and quotes are kept."""
    editor, before, after = YAML(), io.StringIO(), io.StringIO()
    editor.preserve_quotes, editor.width = True, 110
    content = editor.load(path.read_text(encoding="utf-8-sig")) or {}
    editor.dump(content, before)
    yield content
    editor.dump(content, after)
    if after.getvalue() != before.getvalue():
        write_atomically(path, after.getvalue())
