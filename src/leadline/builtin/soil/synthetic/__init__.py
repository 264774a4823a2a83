"""The built-in corpus, generated from a seed into the cache, in the form that a user's corpus has."""

from pathlib import Path

from leadline.builtin.soil.synthetic.sampling import REGISTRY
from leadline.core.disk.cache import built_folder
from leadline.core.disk.files import write_texts
from leadline.core.hashing import hash_source
from leadline.studies.harmonization.config import CorpusConfig


def synthetic_corpus(seed: int, cache: Path) -> CorpusConfig:
    def fill(folder: Path) -> None:
        from leadline.builtin.soil.synthetic.writing import corpus_files

        write_texts(folder, corpus_files(seed))

    generator = [hash_source(path) for path in sorted(Path(__file__).parent.rglob("*.py"))]
    folder = built_folder(cache, ["synthetic", seed, generator], fill)
    return CorpusConfig(
        mapping=str(folder / "mapping.json"),
        raw=str(folder / "raw"),
        code=str(folder / "code"),
        bundles=str(folder / "bundles"),
        folds=str(folder / "cv_folds.yaml"),
        registry=REGISTRY,
        label=f"synthetic (seed {seed}), with model-written gold code and labels",
    )
