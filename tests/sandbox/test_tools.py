import duckdb
import pytest

from leadline.agents.tools import Bash, Sql
from leadline.core.conditions import Condition, Limits, Mount
from leadline.core.errors import InputError, TrialError
from leadline.core.hashing import hash_json
from tests.support.sandboxes import EVERY, Rig

DATABASE = "/data/release/release.duckdb"


def build(folder):
    with duckdb.connect(folder / "release.duckdb") as connection:
        connection.execute("CREATE TABLE casts AS SELECT range AS id, range % 2 AS odd FROM range(5)")


def equipped(rig, tools=None, trusted=False, **limits):
    mounts = (Mount("release", "digest", rig.cache, build), rig.mount("raw", {"x.csv": "a\nplanted\n"}))
    condition = Condition(mounts, tools or (Bash(), Sql(DATABASE, rows=3)), Limits(**limits))
    return rig.workspace(condition, trusted=trusted)


def test_the_wording_in_paid_keys_is_fixed():
    """If this fails, every user's stored trials would be bought again."""
    assert hash_json([Bash().identity(), Sql(DATABASE).identity()]).startswith("5ab6e955ee7953a5")


@pytest.mark.parametrize(
    "arguments",
    [{}, {"command": 3}, {"command": " "}, {"command": "ls", "x": 1}, {"cmd": "ls"}, {"command": "\0"}],
)
def test_bad_arguments_fail_the_call(rig, arguments):
    workspace = equipped(rig)
    for tool, name in (("bash", "command"), ("sql", "query")):
        result = workspace.call(tool, **{key.replace("command", name): v for key, v in arguments.items()})
        assert result.failed and f"`{name}`" in result.output


def test_bash_gives_both_streams_and_the_exit_code(rig):
    result = equipped(rig).call("bash", command="printf out; echo err >&2; exit 2")
    assert (result.output, result.failed) == ("out\nerr\n[exit code 2]", True)


def test_bash_takes_a_command_longer_than_an_argument_may_be(rig):
    assert equipped(rig).call("bash", command=f"wc -c <<< {'x' * 200_000}").output == "200001\n"


def test_bash_says_when_time_ran_out(rig):
    assert rig.sandbox.refusal is None
    result = equipped(rig, seconds=1).call("bash", command="sleep 60")
    assert result.failed and "time limit" in result.output


def test_sql_prints_csv_in_full_precision_and_utc(rig, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    query = """SELECT 0.1::DOUBLE + 0.2 AS x, 0.1::FLOAT AS x, NULL AS "ñ;", 'a,"b"' AS s, [1, 2] AS l,
        TIMESTAMPTZ '2021-06-01 06:00:00-06' AS t; -- done"""
    assert equipped(rig).call("sql", query=query).output == (
        'x,x,ñ;,s,l,t\n0.30000000000000004,0.10000000149011612,,"a,""b""","[1, 2]",2021-06-01 12:00:00+00\n'
    )


def test_sql_keeps_the_order_and_says_when_rows_are_cut(rig):
    query = "SELECT id FROM casts ORDER BY id DESC; SELECT id FROM casts WHERE odd = 0; FROM casts LIMIT 0"
    assert equipped(rig).call("sql", query=query).output == (
        "id\n4\n3\n2\n[result cut: only the first 3 rows are shown]\n\nid\n0\n2\n4\n\nid,odd\n"
    )


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SHOW TABLES", "name\ncasts\n"),
        ("PRAGMA show_tables", "name\ncasts\n"),
        ("PIVOT casts ON odd USING sum(id)", "0,1\n6,4\n"),
        ("CREATE TEMP TABLE few AS FROM casts LIMIT 2; SELECT count(*) AS n FROM few", "n\n2\n"),
        ("SELECT current_setting('threads') AS n, length('/workspace') AS m", "n,m\n1,10\n"),
    ],
)
@pytest.mark.parametrize("choice", ["none"])
def test_sql_answers(rig, query, expected):
    assert equipped(rig).call("sql", query=query).output == expected


@pytest.mark.parametrize(
    "query",
    [
        "FROM read_csv('{project}/sources/raw/x.csv')",
        "FROM '{project}/sources/raw/x.csv'",
        "FROM glob('{project}/*')",
        "ATTACH '{project}/made' AS other",
        "COPY casts TO '{project}/made'",
        "COPY (PIVOT casts ON odd) TO '{project}/made'",
        "EXPLAIN ANALYZE COPY casts TO '{project}/made'",
        "CREATE PERSISTENT SECRET (TYPE http, BEARER_TOKEN 'x')",
        "LOAD json",
        "SET enable_external_access = true",
        "SELECT 1; SET TimeZone = 'Asia/Tokyo'",
        "DELETE FROM casts",
        "CREATE TABLE more AS SELECT 1",
        "SELEC 1",
    ],
)
@pytest.mark.parametrize("choice", ["none"])
def test_sql_only_reads_its_database_even_with_no_sandbox(rig, query):
    result = equipped(rig).call("sql", query=query.format(project=str(rig.project).replace("'", "''")))
    assert result.failed and "planted" not in result.output and "Traceback" not in result.output
    assert not (rig.project / "made").exists()


def test_sql_that_needs_too_much_memory_fails_the_call(rig):
    result = equipped(rig, memory_mb=200).call("sql", query="SELECT len(list(range)) FROM range(200000000)")
    assert result.failed and "Out of Memory" in result.output


def test_a_missing_database_is_not_the_agents_fault(rig):
    with pytest.raises(TrialError, match=r"could not open /data/release/absent\.duckdb"):
        equipped(rig, (Sql("release/absent.duckdb"),)).call("sql", query="SELECT 1")
    with pytest.raises(InputError, match="under /data"):
        Sql("/elsewhere/release.duckdb")


@pytest.mark.parametrize("choice", EVERY[1:])
def test_transcripts_are_the_same_as_under_bubblewrap(rig, tmp_path):
    def transcript(rig):
        workspace = equipped(rig, trusted=True)
        workspace.call("bash", command="head /data/raw/* /workspace/absent; cd /data/raw; pwd; nonsense")
        workspace.call("bash", command="echo 'import json; json.loads(open(__file__).read())' > a.py")
        workspace.call("bash", command="python /workspace/a.py; python -c 'print({*\"abcdef\"})'")
        workspace.call("sql", query="SELECT random(), path FROM duckdb_databases() WHERE NOT internal")
        workspace.call("sql", query="FROM absent")
        return [step.model_copy(update={"at": None}) for step in workspace.transcript]

    assert transcript(rig) == transcript(Rig("bubblewrap", tmp_path / "plain"))
