"""Programs from npm, which `.ci/run` installs in `.tools`."""

import shutil

from tests.support import needs

BIN = needs.REPOSITORY / ".tools" / "node_modules" / ".bin"


def program(name):
    return shutil.which(name, path=BIN) or needs.program(name)
