"""One class name has one meaning."""

import ast
from collections import defaultdict
from pathlib import Path

import leadline

PACKAGE = Path(leadline.__file__).parent

SHARED = {
    # Each is its kind of study's ceiling, which `conf/model/oracle.yaml` finds under this one name.
    "Oracle": [f"studies/{kind}/baselines.py" for kind in ("defects", "harmonization", "readiness")],
    # The first is a file that agents are shown, so its text is in trials' keys. The second is public.
    "Result": ["builtin/soil/synthetic/keyed/common.py", "core/results.py"],
}


def test_no_two_modules_define_a_class_of_one_name():
    files = defaultdict(list)
    for path in sorted(PACKAGE.rglob("*.py")):
        for node in ast.parse(path.read_bytes()).body:
            if isinstance(node, ast.ClassDef):
                files[node.name].append(path.relative_to(PACKAGE).as_posix())
    assert {name: found for name, found in files.items() if len(found) > 1} == SHARED
