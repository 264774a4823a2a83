"""Projects that were paid for with each release open whole after `leadline upgrade`.

If this fails, users would pay again. Mend the source, and never `project/` or `pinned.json`.
"""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

import leadline
from tests.released.observing import STUDIES, first_keys, paid_metrics, paid_plan, paid_results
from tests.support.lab import QuickShell
from tests.support.needs import REPOSITORY
from tests.support.projects import Shell

HERE = Path(__file__).parent
STORE, PACKS = ".leadline/store", "data/transcripts"


@pytest.fixture(
    params=[
        pytest.param(HERE, id="2768e47", marks=pytest.mark.slow),
        pytest.param(HERE / "c4e19ba", id="c4e19ba"),
    ]
)
def release(request):
    return request.param


@pytest.fixture
def original(release):
    return release / "project"


@pytest.fixture
def pinned(release):
    return json.loads((release / "pinned.json").read_text())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("released") / "a copy"


@pytest.fixture
def project(folder, original):
    """A new copy, but for the cache, which is slow to build. With no max_usd, it can buy nothing."""
    cache, kept = folder / ".leadline/cache", folder.with_name("cache")
    shutil.copytree(original, folder)
    if kept.exists():
        kept.rename(cache)
    leadline.upgrade(project=folder)
    yield QuickShell(folder)
    if cache.exists():
        cache.rename(kept)
    shutil.rmtree(folder)


def contents(folder, pattern):
    return {path.relative_to(folder): path.read_bytes() for path in folder.glob(pattern)}


def packed_keys(folder, original):
    """The keys in each pack of the released project, follow-ups included."""
    keys = {}
    for name in contents(original, f"{PACKS}/*/*.zip"):
        with zipfile.ZipFile(folder / name) as pack:
            keys[name] = {Path(each).stem for each in pack.namelist() if each.startswith("trials/")}
    return keys


def assert_holds(found, pinned):
    """Later versions may add columns to a row."""
    assert found.keys() == pinned.keys()
    for name, row in pinned.items():
        expected = {
            column: pytest.approx(each) if type(each) is float else each for column, each in row.items()
        }
        assert {column: found[name].get(column) for column in row} == expected, name


def test_the_plan_finds_every_paid_trial_and_follow_up_in_the_store(project, pinned):
    shutil.rmtree(project.folder / PACKS)
    plan = paid_plan(project)
    assert plan == pinned["plan"]
    assert plan["limit_usd"] == 0 and not any(cell["run"] for cell in plan["cells"].values())


def test_every_shipped_condition_is_paid_for(original, pinned):
    paid = {cell.split()[-1] for cell in pinned["plan"]["cells"]}
    assert paid == {path.stem for path in original.glob("conf/condition/*.yaml")}
    stored = {path.parent.name for path in original.glob(f"{STORE}/trials/*/*/result.jsonl")}
    assert stored == set().union(*packed_keys(original, original).values())


@pytest.mark.parametrize("lost", [PACKS, STORE])
def test_the_store_alone_or_the_packs_alone_give_every_score_and_cost(project, lost, pinned):
    shutil.rmtree(project.folder / lost)
    found = paid_results(project)
    for name, row in pinned["results"].items():
        # These releases named the curator's trial. A row now names the harmonizer's, whose scores it shows.
        if row["study"] == "soil" and row["condition"] in ("end-to-end", "no-exemplars"):
            assert found[name]["trial"] != row.pop("trial")
    assert_holds(found, pinned["results"])


@pytest.mark.parametrize("study", STUDIES)
def test_every_case_has_the_same_key_for_every_paid_agent(project, study, pinned):
    assert first_keys(project, study) == pinned["first_keys"][study]


def test_the_freeze_verifies(project, original, pinned):
    frozen = project.json("prepare", "study=beam")
    assert (frozen["valid"], frozen["seed"]) == (True, "private")
    assert all(frozen[name] == pinned["freeze"][name] for name in ("definition", "seed_sha256"))
    for pattern in ("data/freezes/*", ".leadline/private/beam/1/*.csv", ".leadline/private/beam/1/seed"):
        assert contents(project.folder, pattern) == contents(original, pattern) != {}


def test_it_holds_no_path_of_a_machine(original):
    texts = {path: path.read_bytes() for path in original.rglob("*") if path.is_file()}
    for path in original.rglob("*.zip"):
        with zipfile.ZipFile(path) as pack:
            texts |= {path / name: pack.read(name) for name in pack.namelist()}
    for place in (str(REPOSITORY), "/tmp/", "/home/", "/root/", "/opt/", "site-packages"):
        assert not [path for path, text in texts.items() if place.encode() in text], place


@pytest.mark.slow
def test_dvc_repro_gives_the_same_metrics_and_buys_nothing(tmp_path, original, pinned):
    project = Shell(shutil.copytree(original, tmp_path / "a copy"))
    project.run("git", "init")  # Its .dvc folder is the one that `leadline init` made.
    assert "`leadline upgrade`" in project.run("dvc", "repro", expect=None).stderr
    project.leadline("upgrade")
    project.run("dvc", "repro")
    assert_holds(paid_metrics(project), pinned["metrics"])
    assert packed_keys(project.folder, original) == packed_keys(original, original)
    ledgers = f"{STORE}/ledgers/*"
    assert contents(project.folder, ledgers) == contents(original, ledgers) != {}
    assert contents(project.folder, f"{STORE}/trials/*/*/result.jsonl").items() > (
        contents(original, f"{STORE}/trials/*/*/result.jsonl").items()
    )
    assert all((project.folder / "reports" / study / "index.html").is_file() for study in STUDIES)
