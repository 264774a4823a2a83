"""A project with one harmonization study, `lab`, that runs in the test's own process."""

import json
import shutil
from functools import cache

import yaml

from leadline.builtin.soil.synthetic.writing import corpus_files
from leadline.core.disk.files import write_texts
from leadline.core.plans import first_trials
from tests.support.lab import Lab
from tests.support.needs import shared_data
from tests.support.projects import plain_project
from tests.support.scripted import in_turn, use
from tests.support.speed import share_cache

# Datasets of the synthetic corpus: two of one cluster, two on their own, and an excluded one.
RIDGE_A, RIDGE_B, PIT, CORES, NO_MOISTURE = 1, 2, 15, 22, 3
SMALL = [RIDGE_A, RIDGE_B, PIT, CORES, NO_MOISTURE]
WELLS = "ess-dive-01092fc392bc46d-20240819T143818677"
SURVEY = "ess-dive-987726ef1235abc-20230504T210342929747"


class HarmonizationLab(Lab):
    usual = ("study=lab",)

    @property
    def root(self):
        return self.folder

    def configure(self, corpus=None, **fields):
        path = self.folder / "conf" / "study" / "lab.yaml"
        config = yaml.safe_load((path if path.exists() else path.with_name("soil.yaml")).read_text())
        config |= {"synthetic_seed": None, "corpus": (config["corpus"] or {}) | (corpus or {}), **fields}
        path.write_text(yaml.safe_dump(config))
        return self

    def model(self, name, **fields):
        self.write(f"conf/model/{name}.yaml", fields)

    def served_by(self, server, **settings):
        target = "leadline.agents.anthropic_loop.AnthropicAgent"
        self.model("scripted", _target_=target, id="claude-sonnet-5-5", base_url=server.url, **settings)

    def entries(self):
        return json.loads((self.folder / "corpus" / "mapping.json").read_text())

    def study(self, *words):
        study = self.select(*words).study
        study.cases()
        return study

    def run(self, *words):
        evaluation = self.evaluate(*words)
        assert evaluation.complete, [(each.grade.scores, each.records) for each in evaluation.results]
        return evaluation

    def keys(self, *words):
        selection = self.select(*words)
        return [trial.key for cell in selection.cells for trial in first_trials(selection.study, cell)]


def empty_lab(folder):
    plain_project(folder)
    share_cache(folder)
    return HarmonizationLab(folder)


@cache
def _synthetic_files():
    return corpus_files(1)


def synthetic_lab(folder, datasets=SMALL):
    """The synthetic corpus as a user's own files, so that a test can edit them."""
    write_texts(folder / "corpus", _synthetic_files())
    parts = {
        "mapping": "mapping.json",
        "folds": "cv_folds.yaml",
        **{part: part for part in ("raw", "code", "bundles")},
    }
    corpus = {part: f"corpus/{name}" for part, name in parts.items()}
    return empty_lab(folder).configure({**corpus, "registry": 0, "datasets": list(datasets)})


def real_lab(folder, **corpus):
    """The real datasets 10 and 15, with the original mapping and fold file, all read in place."""
    soil = shared_data("soil")
    paths = {
        "mapping": soil / "gold" / "sm_data_harmonization_mapping.json",
        "raw": soil / "raw_essdive",
        "tables": soil / "expert_rebuilt",
        "folds": soil / "config" / "cv_folds.yaml",
    }
    return empty_lab(folder).configure(
        {part: str(path) for part, path in paths.items()} | {"datasets": [10, 15]} | corpus
    )


def edited_copy(source, target, name, old, new):
    shutil.copytree(source, target)
    text = (target / name).read_text()
    assert old in text
    (target / name).write_text(text.replace(old, new))


def writing(files, then=""):
    """A script for a model that writes these files with one shell command, and stops."""
    documents = [f"cat > {name} <<'END_OF_FILE'\n{text}\nEND_OF_FILE" for name, text in files.items()]
    return in_turn(use("bash", command="\n".join([*documents, then])), "Done.")


def by_case(evaluation, condition=None):
    return {each.case.id: each for each in evaluation.results if condition in (None, each.cell.condition)}
