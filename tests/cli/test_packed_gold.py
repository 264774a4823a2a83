"""Gold and keys stay out of every mount, however they are hidden or packed."""

import bz2
import gzip
import io
import json
import lzma
import random
import shutil
import sqlite3
import tarfile
import tracemalloc
import zipfile

import duckdb
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import leadline
from leadline.core.errors import InputError
from leadline.core.hashing import files_under, hash_folder
from leadline.core.plans import first_trials
from leadline.core.storage.project import Project
from leadline.data import packings
from leadline.operations.config.request import Request
from leadline.operations.config.selection import open_study, select
from leadline.studies.leaks import refuse_pinned_keys
from leadline.studies.passages import Lines, Passages
from tests.support.small_study import question, small_project, write_questions, write_release
from tests.support.speed import share_cache

QUESTIONS = [
    question(n, sql=f"select max(eggs)\n\tfrom tows where eggs <99 and eggs> 0 and station = 's{n}'")
    for n in range(1, 6)
]
ROWS = [{"asked": each["text"], "how": each["sql"]} for each in QUESTIONS]
RAW = ("study.raw=raw", "condition=raw")


def zipped(content, name="inner", method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", method) as archive:
        archive.writestr("first.csv", "a,b\n1,2\n")
        archive.writestr(name, content)
    return packed.getvalue()


def tarred(content):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        member = tarfile.TarInfo("inner")
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


PACKERS = {
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zstd": lambda content: pa.compress(content, "zstd", asbytes=True),
    "lz4": lambda content: pa.compress(content, "lz4", asbytes=True),
    "zip": zipped,
    "zip-bzip2": lambda content: zipped(content, method=zipfile.ZIP_BZIP2),
    "tar": tarred,
}


def as_xlsx(path):
    book = openpyxl.Workbook()
    for row in ROWS:
        book.active.append(list(row.values()))
    book.save(path)


def as_duckdb(path):
    with duckdb.connect(path) as connection:
        connection.from_arrow(pa.Table.from_pylist(ROWS * 500)).create("asks")


def as_sqlite(path):
    with sqlite3.connect(path) as connection:
        connection.execute("create table asks (asked, how)")
        connection.executemany("insert into asks values (:asked, :how)", ROWS)


WRITERS = {
    "xlsx": as_xlsx,
    "duckdb": as_duckdb,
    "sqlite": as_sqlite,
    "parquet": lambda path: pq.write_table(pa.Table.from_pylist(ROWS), path, use_dictionary=False),
    "utf-16": lambda path: path.write_text(json.dumps(ROWS), encoding="utf-16"),
}


@pytest.fixture
def folder(tmp_path):
    share_cache(small_project(tmp_path / "lab").folder)
    write_questions(tmp_path / "lab/gold/main/questions.yml", QUESTIONS)
    write_release(tmp_path / "lab/raw")
    return tmp_path / "lab"


def plan(folder, *words):

    return leadline.plan("model=sonnet-5-5", *words, project=folder)


def raw_mount(folder, *words):
    return open_study(Project.find(folder), Request.parse(["study.raw=raw", *words])).sources.raw_mount


def test_any_nesting_of_packings_is_opened(tmp_path):
    chance = random.Random(21)
    for names in [*([name] for name in PACKERS), *(chance.choices(list(PACKERS), k=4) for _ in range(30))]:
        content = secret = chance.randbytes(40).hex().encode()
        for name in names:
            content = PACKERS[name](content)
        (tmp_path / "file").write_bytes(content)
        assert secret in [each.start for each in packings.contents(tmp_path / "file")], names


@pytest.mark.parametrize(("place", "words"), [("v2", ["condition=release"]), ("raw", RAW)])
@pytest.mark.parametrize(("packer", "name"), [("gzip", "old.yml.gz"), ("zip", "old.yml.zip")])
def test_packed_questions_are_refused(folder, place, words, packer, name):
    assert plan(folder, *words).run == 5
    content = PACKERS[packer]((folder / "gold/main/questions.yml").read_bytes())
    (folder / place / name).write_bytes(content)
    with pytest.raises(InputError, match=r"(?s)would be given the gold.*old\.yml"):
        plan(folder, *words)


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("form", WRITERS)
def test_questions_in_another_format_are_refused(folder, form, nested):
    WRITERS[form](path := folder / "raw/notes")
    if nested:
        path.write_bytes(gzip.compress(tarred(path.read_bytes())))
    with pytest.raises(InputError, match="/data/raw/notes holds 5 of the 5 queries"):
        plan(folder, *RAW, "+study.cleared=['*']")


def test_a_cut_off_archive_is_searched_as_far_as_it_goes(folder):
    text = json.dumps(ROWS).encode() + random.Random(1).randbytes(100_000)
    (folder / "raw/cut.gz").write_bytes(gzip.compress(text)[:-50_000])
    with pytest.raises(InputError, match="holds 5 of the 5"):
        plan(folder, *RAW)
    (folder / "raw/cut.gz").write_bytes(b"\x1f\x8bnot gzip")
    (folder / "raw/cut.zip").write_bytes(zipped(b"data")[:-30])
    (folder / "raw/cut.parquet").write_bytes(b"PAR1 not a table")
    assert plan(folder, *RAW).run == 5


def too_deep():
    content = b"data"
    for _ in range(packings.DEEPEST + 1):
        content = gzip.compress(content)
    return content


@pytest.mark.parametrize(
    ("content", "refusal"),
    [
        (b"7z\xbc\xaf\x27\x1c....", "is packed with 7z"),
        (too_deep(), "levels deep"),
        (zipped("KEY=1", "run/.env"), "run/.env, in /data/raw/odd is where keys are kept"),
        (QUESTIONS[0]["sql"].encode(), "holds 1 of the 5 queries"),
    ],
    ids=["7z", "deep", "key", "query"],
)
def test_what_may_be_a_leak_is_refused_until_it_is_cleared(folder, content, refusal):
    (folder / "raw/odd").write_bytes(content)
    with pytest.raises(InputError, match=refusal):
        plan(folder, *RAW)
    assert plan(folder, *RAW, "+study.cleared=[/data/raw/odd]").run == 5


def test_a_bomb_is_given_up_with_little_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(packings, "START_BYTES", 2**17)
    monkeypatch.setattr(packings, "LEAST_ALLOWANCE", 2**23)
    (tmp_path / "bomb").write_bytes(bz2.compress(tarred(bytes(2**25))))
    tracemalloc.start()
    with pytest.raises(packings.Unsearchable, match="times its size"):
        list(packings.contents(tmp_path / "bomb"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**22


def test_a_few_shared_lines_are_no_leak():
    lines = [f"expected_status_of_case_{n}: succeeded" for n in range(20)]
    passages = Passages({"lines": Lines.of("\n".join(["from leadline import Study, Case", *lines]))})
    found = [[each.is_copy for each in passages.matches("\n".join(lines[:n]).encode())] for n in (3, 4, 10)]
    assert found == [[], [False], [True]]


def test_hidden_files_and_releases_are_left_out_of_raw_and_its_pinned_copy(folder):
    (folder / "raw/.gitkeep").touch()
    (folder / "raw/grid.zarr").mkdir()
    (folder / "raw/grid.zarr/.zarray").write_text("{}")
    sound = hash_folder(folder / "raw")
    for name in (".env", "grid.zarr/.Renviron", ".aws/credentials"):
        (folder / "raw" / name).parent.mkdir(exist_ok=True)
        (folder / "raw" / name).write_text("KEY=secret")
    write_release(folder / "raw/tidy/v2")
    (folder / "raw/previous").symlink_to(folder / "v1")
    words = ["study.raw=raw", "study.releases.v2=raw/tidy/v2"]
    pinned = folder / "data/pinned/main"
    open_study(Project.find(folder), Request.parse(words)).pin(pinned)
    assert raw_mount(folder, *words).digest == hash_folder(pinned / "raw") == sound

    # A clone has only the copy, which an earlier Leadline made whole.
    (folder / "raw/previous").unlink()
    shutil.copytree(folder / "raw", pinned / "raw", dirs_exist_ok=True)
    shutil.rmtree(folder / "raw")
    shutil.rmtree(folder / ".leadline/cache")
    open_study(Project.find(folder), Request.parse(words)).pin(pinned)
    assert hash_folder(pinned / "raw") == sound


def test_raw_files_that_are_also_the_release_stay(folder):
    assert raw_mount(folder, "study.releases.v2=raw").digest == hash_folder(folder / "raw")


def test_raw_cannot_link_to_earlier_answers(folder):
    write_release(folder / "reports")
    (folder / "raw/more").symlink_to(folder / "reports")
    with pytest.raises(InputError, match="links into"):
        raw_mount(folder)


def test_a_key_in_a_release_s_zip_is_neither_mounted_nor_pinned(folder):
    (folder / "v2/more.zip").write_bytes(zipped("KEY=1", ".env"))
    assert plan(folder, "condition=release").run == 5
    study = open_study(Project.find(folder), Request())
    assert ".env" not in files_under(study.sources.release_mount("v2").folder())
    study.pin(pinned := folder / "data/pinned/main")
    refuse_pinned_keys(study, pinned)
    assert not [
        path
        for path in files_under(pinned).values()
        if b"KEY=1" in path.read_bytes() or path.suffix == ".zip"
    ]


def test_a_study_of_your_own_mounts_and_pins_no_hidden_file(folder):
    (folder / "raw/.env").write_text("KEY=secret")
    (folder / "asking.py").write_text(
        "from leadline import Case, Input, Study\n"
        "class Asking(Study):\n"
        "    def cases(self): return [Case(id='a', input=Input(prompt='?'), reference=1, group='a')]\n"
        "    def grade(self, result): raise NotImplementedError\n"
    )
    (folder / "conf/study/own.yaml").write_text(
        "_target_: asking.Asking\nmodels: [{model: sonnet-5-5}]\nconditions: [atlas]\n"
    )
    (folder / "conf/condition/atlas.yaml").write_text("mounts: {atlas: raw}\ntools: [bash]\n")
    selection = select(
        Project.find(folder),
        Request.parse(["study=own", "model=sonnet-5-5", "condition=atlas"]),
        running=True,
    )
    (trial,) = first_trials(selection.study, selection.cells[0])
    selection.study.pin(pinned := folder / "data/pinned/own")
    assert list(files_under(trial.condition.mounts[0].folder())) == ["tows.csv"]
    assert [path.name for path in pinned.glob("mount-*/raw/*")] == ["tows.csv"]
