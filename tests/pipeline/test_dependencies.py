"""What the package declares is what it imports."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

from tests.support import needs

# Hydra loads its launchers.
LOADED_BY_NAME = {"hydra-joblib-launcher", "hydra-submitit-launcher"}
# Xsuite is not installed for the tests, and MLflow's modules come from its two parts.
DECLARED_AS = {"xtrack": {"xsuite"}, "mlflow": {"mlflow"}}


def plain(name):
    return re.sub(r"[._]", "-", re.match(r"[\w.-]+", name)[0].lower())


def imported_modules():
    for path in (needs.REPOSITORY / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module.split(".")[0]


def test_every_import_is_declared_and_every_dependency_is_imported():
    project = tomllib.loads((needs.REPOSITORY / "pyproject.toml").read_text())["project"]
    extras = [
        each for name, extra in project["optional-dependencies"].items() if name != "dev" for each in extra
    ]
    declared = set(map(plain, [*project["dependencies"], *extras]))
    installed = packages_distributions()
    sources = {
        module: DECLARED_AS.get(module) or set(map(plain, installed[module]))
        for module in set(imported_modules()) - {"leadline", *sys.stdlib_module_names}
    }
    assert [module for module, names in sources.items() if not names & declared] == []
    assert declared - set().union(*sources.values()) == LOADED_BY_NAME
