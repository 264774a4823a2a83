"""Each kind of stored file, damaged in each way, ends in recovery or in a plain message."""

import json
import logging
import random
import shutil
import zipfile
from pathlib import Path

import pytest

from leadline.core.cells import Cell
from leadline.core.conditions import Mount
from leadline.core.errors import InputError
from leadline.core.running.budget import Ledger, Spend, lifetime_spend
from leadline.core.storage.packs import restore_pack
from leadline.core.storage.store import Store
from tests.support import needs
from tests.support.paid_project import in_process, paid_project, store_of
from tests.support.projects import Shell
from tests.support.scripted import ScriptedServer, use
from tests.support.small_study import knows

RUN = ("run", "tracking=off", "max_usd=1")
PACK = "data/transcripts/main/sonnet-5-5_default_closed.zip"
DAMAGE = {
    "emptied": lambda content: b"",
    "cut short": lambda content: content[: len(content) // 2],
    "zeroed": lambda content: bytes(len(content)),
    "noise": lambda content: random.Random(0).randbytes(len(content)),
    "a list": lambda content: b"[1]\n",
    "wrong types": lambda content: b'{"format": "1", "usd": "much", "call": [], "digest": 1, "text": []}\n',
}
QUICK = ("cut short", "wrong types")

every_damage = pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
each_damage = pytest.mark.parametrize(
    "damage",
    [
        pytest.param(how, id=name, marks=() if name in QUICK else pytest.mark.slow)
        for name, how in DAMAGE.items()
    ],
)


def spoil(paths, damage):
    paths = [path for path in paths if path.is_file()]
    assert paths
    for path in paths:
        path.write_bytes(damage(path.read_bytes()))


@pytest.fixture(scope="module")
def bought(tmp_path_factory):
    """Five paid trials, in the store and in a pack."""
    with ScriptedServer(knows) as server:
        study = {"models": [{"model": "sonnet-5-5"}], "conditions": ["closed"]}
        shell = paid_project(tmp_path_factory.mktemp("bought"), server, **study)
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("LEADLINE_MAX_USD", "1")
            assert in_process(shell, patch)("stage", "run", "main").exit_code == 0
        yield shell, server


@pytest.fixture
def server(bought):
    bought[1].requests.clear()
    bought[1].script = knows
    return bought[1]


@pytest.fixture
def project(bought, server, tmp_path):
    return Shell(shutil.copytree(bought[0].folder, tmp_path / "copy"), server.environment)


@pytest.fixture
def leadline(project, monkeypatch):
    return in_process(project, monkeypatch)


def all_correct(leadline):
    return [row["correct"] for row in json.loads(leadline("results", "--json").stdout)] == [True] * 5


@each_damage
def test_results_come_back_from_a_pack_and_are_otherwise_named_and_bought(leadline, project, server, damage):
    results = sorted(store_of(project).root.glob("trials/*/*/result.jsonl"))
    spoil(results, damage)
    assert leadline(*RUN).exit_code == 0 and not server.requests
    (project.folder / PACK).unlink()
    spoil(results[:1], damage)
    refused = leadline("run", "tracking=off")
    assert refused.exit_code == 2 and f"{results[0]} is damaged" in refused.stderr
    assert leadline(*RUN).exit_code == 0 and not server.requests, "its steps still hold the reply"
    spoil([results[0], *results[0].parent.glob("steps-*")], damage)
    assert leadline(*RUN).exit_code == 0 and len(server.requests) == 1
    assert len(list(results[0].parent.glob("damaged-*"))) == 3


@each_damage
def test_a_cell_note_is_named_and_written_again(leadline, project, server, damage):
    spoil(store_of(project).root.glob("cells/*/*"), damage)
    assert "is damaged. Its trials are safe" in leadline("results").stderr
    leadline(*RUN)
    assert all_correct(leadline) and not server.requests


@pytest.mark.parametrize("change", [{"repeats": "x"}, {"cases": 3}, {"setting": []}, {"factors": 1}])
def test_a_cell_with_a_field_of_the_wrong_type_is_damaged(project, change):
    (note,) = store_of(project).root.glob("cells/*/*")
    with pytest.raises((ValueError, TypeError)):
        Cell.from_json(json.dumps(json.loads(note.read_text()) | change), note)


@each_damage
def test_a_damaged_cache_journal_or_lock_changes_nothing(leadline, project, server, damage):
    state = project.folder / ".leadline"
    spoil([*state.glob("cache/**/*"), *state.rglob("steps-*"), *state.rglob("lock")], damage)
    assert leadline("show", store_of(project).keys()[0]).exit_code == 0
    assert json.loads(leadline("plan", "--json").stdout)["reused"] == 5
    assert leadline(*RUN).exit_code == 0 and all_correct(leadline) and not server.requests


@pytest.mark.parametrize("cached", ["mounted/*/*", "**/*.duckdb"])
def test_a_model_is_never_paid_to_read_a_damaged_copy_of_the_data(leadline, project, server, cached):
    needs.program("bwrap")
    spoil(project.folder.glob(f".leadline/cache/{cached}"), DAMAGE["cut short"])
    server.script = lambda request: "FINAL ANSWER: 1" if request.turn else use("sql", query="from tows")
    assert leadline(*RUN, "condition=release", "cases=[Q1]").exit_code == 0
    assert "s5,50" in server.requests[-1].tool_results[0]


def test_a_mount_that_a_scratch_disk_purged_is_built_again(tmp_path):
    mount = Mount.of_files("raw", {"a/notes.py": Path(__file__)}, tmp_path)
    (mount.folder() / "a" / "notes.py").unlink()
    assert (mount.folder() / "a" / "notes.py").read_bytes() == Path(__file__).read_bytes()


@each_damage
def test_a_damaged_pack_is_named_and_nothing_is_bought(leadline, project, server, damage):
    spoil([project.folder / PACK], damage)
    shutil.rmtree(store_of(project).root)
    for words in (RUN, ("results",)):
        done = leadline(*words)
        assert done.exit_code == 2 and f"{PACK} is damaged" in done.stderr
    assert not server.requests


def test_no_flipped_bit_in_a_pack_gives_a_wrong_trial_or_a_traceback(project, tmp_path):
    pack, original, refused = project.folder / PACK, store_of(project), 0
    whole, chance = pack.read_bytes(), random.Random(0)
    with zipfile.ZipFile(pack) as archive:
        directory = range(archive.start_dir, len(whole))
    for number, place in enumerate([*chance.sample(range(len(whole)), 40), *chance.sample(directory, 160)]):
        pack.write_bytes(
            whole[:place] + bytes([whole[place] ^ 1 << chance.randrange(8)]) + whole[place + 1 :]
        )
        store = Store(tmp_path / str(number))
        try:
            restore_pack(pack, pack, store)
        except InputError:
            refused += 1
        else:
            assert list(map(store.result, original.keys())) == list(map(original.result, original.keys()))
    assert refused > 40


@pytest.mark.parametrize("name", [name for name in DAMAGE if name != "emptied"])
def test_a_damaged_ledger_line_is_named_and_its_call_stays_unsettled(tmp_path, name, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("leadline"), "propagate", True)
    ledger = Ledger(Ledger.new_path(tmp_path), 5)
    for _ in range(2):
        ledger.settle(ledger.enter("key"), 1)
    *lines, last = ledger.path.read_bytes().split(b"\n\n")
    ledger.path.write_bytes(b"\n".join([*lines, DAMAGE[name](last), b""]))
    assert lifetime_spend(tmp_path) == Spend(usd=1, unsettled_calls=1)
    assert f"{ledger.path} has a damaged line" in caplog.text


def test_a_ledger_of_a_newer_format_is_not_guessed_at(tmp_path):
    (tmp_path / "later.jsonl").write_text('{"format": 2, "cents": 100}\n')
    with pytest.raises(InputError, match="Upgrade Leadline"):
        lifetime_spend(tmp_path)


@every_damage
def test_a_damaged_output_file_is_named_and_never_mounted(tmp_path, damage):
    store = Store(tmp_path / "store")
    digest = store.keep_file(Path(__file__))
    spoil([store.file(digest)], damage)
    with pytest.raises(InputError, match="is missing or has changed"):
        store.mount("bundle", {"notes.py": digest}, tmp_path / "cache").folder()
    assert store.file(store.keep_file(Path(__file__))).read_bytes() == Path(__file__).read_bytes()
