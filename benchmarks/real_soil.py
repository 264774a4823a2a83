"""The string-matching baseline on real ESS-DIVE files: python benchmarks/real_soil.py FOLDER

FOLDER holds the original study's gold/ and config/, the packages of datasets 10 and 15 in raw_essdive/, and
their tables in expert_rebuilt/. docs/harmonization.md names the sources.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from leadline.core.template import template_path

SCORES = ("curator_composite", "output_equivalence", "row_f1", "units", "mapping_f1", "code_runs")


def main(data: Path) -> None:
    corpus = {
        "mapping": str(data / "gold" / "sm_data_harmonization_mapping.json"),
        "folds": str(data / "config" / "cv_folds.yaml"),
        "raw": str(data / "raw_essdive"),
        "tables": str(data / "expert_rebuilt"),
        "datasets": [10, 15],
    }
    study = {
        "kind": "harmonization",
        "corpus": corpus,
        "models": [{"model": "string-matching"}],
        "conditions": ["curator", "harmonizer", "end-to-end"],
    }
    with tempfile.TemporaryDirectory() as project:
        for name in ("conf", "gold", "skills"):
            shutil.copytree(template_path(name), Path(project, name))
        shutil.copy(template_path("params.yaml"), project)
        Path(project, "conf", "study", "real.yaml").write_text(json.dumps(study), encoding="utf-8")
        leadline(project, "run", "study=real", "tracking=off")
        for row in json.loads(leadline(project, "results", "study=real", "--json")):
            scores = (f"{name} {row[name]:.2f}" for name in SCORES if row.get(name) is not None)
            print(row["case"], row["condition"], row["answer"], *scores, sep=", ")


def leadline(project: str, *words: str) -> str:
    command = [sys.executable, "-m", "leadline", *words]
    return subprocess.run(command, cwd=project, check=True, stdout=subprocess.PIPE, text=True).stdout


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
