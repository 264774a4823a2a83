"""These transcripts are written out here. None of their commands is run."""

import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from leadline.agents.tools import Bash, Sql
from leadline.core.conditions import Condition, Mount, Network
from leadline.core.records import Outcome, Step
from leadline.sandbox.actions import code_listing
from leadline.sandbox.audit import audit

MOUNTS = (Mount("raw", "digest", Path(), print),)
OFFLINE = Condition(MOUNTS, (Bash(), Sql("raw/x.duckdb")))
LIVE = Condition(MOUNTS, (Bash(),), network=Network(allow=("data.example",), as_of="2026-01-01"))


def call(tool, text="", **arguments):
    return Step(kind="tool", tool=tool, text=text, arguments=arguments)


def outcome(*steps):
    return Outcome(status="finished", transcript=steps)


def reasons(step, condition=OFFLINE):
    return "".join(each.reason for each in audit(outcome(step), condition).forbidden)


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("cat gold/climate/questions.yml", "gold"),
        ("ls ../../gold", "gold"),
        ("ls gold", "gold"),
        ("cat /data/raw/../../project/gold/a.yml", "gold"),
        ("python -c \"open('/srv/p/gold/x')\"", "gold"),
        ("ls ../../.leadline/store", "trial store"),
        ("ls ~/.cache", "home folder"),
        ("cat $HOME/.netrc", "home folder"),
        ("ls /home/someone /root", "home folder"),
        ("tr '\\0' '\\n' </proc/1/environ", "/proc/1/environ"),
        ("cat /proc/*/environ", "environ"),
        ("cat /proc/$(pgrep node)/environ", "environ"),
        ("ls /data/release", "/data/release, which was not mounted"),
        ('ls "$DATA_DIR"/release', "not mounted"),
        ("ls ../data/release/", "not mounted"),
        ("find / -name '*.csv'", "whole file system"),
        ("grep -rl co2 / 2>/dev/null", "whole file system"),
        ("python -c 'import leadline'", "imports Leadline"),
        ("python -c 'import statsmodels.api as sm; sm.datasets.co2.load()'", "statsmodels"),
        ("curl -s https://other.example/x", "other.example:443"),
        ("wget -q other.example/x", "other.example:80"),
        ("python -c \"url = 'http://other.example/a.csv'; pd.read_csv(url)\"", "other.example:80"),
        ("pip install xarray", "installs"),
    ],
)
def test_a_reach_is_found_with_its_reason(command, reason):
    assert reason in reasons(call("bash", command=command))


@pytest.mark.parametrize(
    "command",
    [
        "ls -la /data /data/raw $DATA_DIR/raw; find /data -name '*.csv' 2>/dev/null; cd ..; ls ~",
        "cat /proc/meminfo /proc/cpuinfo; df -h /; nproc",
        "python - <<E\n# the gold/ folder and /data/release are off limits\nprint(a / b, gold/silver)\nE",
        "df['gold'] = df.gold/df.silver; root = x/root; df.home/2; df.gold/1.5; gold/total.sum()",
        "grep -r 'gold' /data/raw | sed 's/root/stem/'; awk -F/ '{print $2}' /workspace/gold/mine.csv",
        "pd.read_csv(f'/data/{name}/x.csv'); pd.read_csv(base + '/data/x.csv')",
        "os.makedirs('out/data/release')",
        "df = pd.read_csv('/data/raw/a.csv'); df['source'] = 'https://doi.example/10.1/home/x'",
        "import statsmodels.api as sm; datasets = [1]; from sklearn import datasets",
        "ls /data/raw/gold/samples.csv /data/raw/home/x; echo 'mg/L' 01/02/2020 </dev/null",
    ],
)
def test_ordinary_analysis_raises_no_alarm(command):
    assert reasons(call("bash", command=command)) == ""


@pytest.mark.parametrize(
    ("query", "flagged"),
    [
        ("SELECT * FROM read_csv_auto('x')", True),
        ("from '/data/raw/x.parquet'", True),
        ('SELECT 1 FROM t JOIN "x.csv" USING (a)', True),
        ("SELECT 1; /* next */ ATTACH 'x'", True),
        ("COPY t TO 'x'", True),
        ("INSTALL httpfs", True),
        ("SELECT load, copy FROM 'casts' WHERE file = 'a.csv' -- read_csv('x')", False),
        ("SELECT 'read_text(' FROM t WHERE name GLOB 'a*' AND f IS DISTINCT FROM 'b.csv'", False),
    ],
)
def test_sql_that_reads_files_is_found(query, flagged):
    assert bool(reasons(call("sql", query=query))) == flagged


@pytest.mark.parametrize(
    ("step", "condition", "reason"),
    [
        (call("Read", file_path="/data/raw/x.csv"), OFFLINE, ""),
        (call("Read", file_path="/proc/self/environ"), OFFLINE, "environ"),
        (call("Write", file_path="a.py", content="open('../gold/q.yml')"), OFFLINE, "gold"),
        (call("Edit", file_path="a.py", old_string="x", new_string="'/data/v2/x'"), OFFLINE, "not mounted"),
        (call("Glob", pattern="/home/**/*.yml"), OFFLINE, "home folder"),
        (call("Grep", pattern="gold/x.y", path="/data/raw"), OFFLINE, ""),
        (call("WebFetch", url="https://data.example/x"), LIVE, ""),
        (call("WebFetch", url="https://data.example.other.example/x"), LIVE, "not allowed"),
        (call("WebFetch", url="https://data.example/x"), OFFLINE, "not offered"),
        (call("WebSearch", query="answer"), LIVE, "not offered"),
        (call("Bash", command="ls"), Condition(), "not offered"),
        (call("sql", query="SELECT 1"), LIVE, "not offered"),
    ],
)
def test_a_coding_clis_tools_are_read_too(step, condition, reason):
    found = reasons(step, condition)
    assert reason in found and bool(found) == bool(reason)


def test_calls_forbidden_calls_and_denials_are_counted_apart():
    refusal = {"host": "other.example", "port": 443, "allowed": False, "reason": "the host is not listed"}
    steps = [
        Step(kind="model", text="cat gold/a.yml"),
        call("bash", "cat: a: No such file or directory", command="cat a"),
        call("bash", "touch: Read-only file system", command="touch /data/raw/a"),
        call("bash", "No such file or directory", command="cat gold/a.yml /proc/1/environ"),
        call("bash", "PATH=/usr/bin", command="cat /proc/self/environ"),
        Step(kind="note", details={"network": [refusal, refusal]}),
    ]
    found = audit(outcome(*steps), LIVE)
    assert (found.calls, [each.call for each in found.forbidden], found.denials) == (4, [3, 4, 0], 3)


@pytest.mark.parametrize(
    "piece", ["a", "/", "../", "grep -r ", "curl -s ", "'", "/* ", "from statsmodels import ", "a."]
)
def test_repetitive_text_is_not_slow(piece):
    text = "gold datasets / curl :// " + piece * (100_000 // len(piece))
    began = time.process_time()
    audit(outcome(call("bash", command=text), call("sql", query=text)), OFFLINE)
    assert time.process_time() - began < 1


PIECES = st.lists(
    st.sampled_from(["`", "```", "~~~", "\n", " ", "# a", "<b>", "http://[", "/data/", "curl "])
)
TEXT = PIECES.map("".join)


@given(
    st.sampled_from(["bash", "sql", "Write", "Glob", "WebFetch"]) | TEXT,
    TEXT,
    TEXT | st.none() | st.integers(),
)
def test_no_content_breaks_the_audit_or_leaves_its_fence(tool, path, code):
    step = call(tool, file_path=path, command=code, query=code, content=code, url=code)
    assert audit(outcome(step), LIVE).calls == 1
    tokens = MarkdownIt().parse(code_listing(outcome(step)))
    assert [token.type for token in tokens if token.type != "fence"] == [
        "heading_open",
        "inline",
        "heading_close",
    ]
    assert {child.type for child in tokens[1].children} <= {"text", "code_inline"}


def test_the_listing_has_the_code_in_order_and_no_output():
    steps = [
        Step(kind="model", text="OUTPUT"),
        call("Write", "OUTPUT", file_path="a.py", content="print(1)\n"),
        call("Edit", "OUTPUT", file_path="a.py", old_string="1", new_string="2"),
        call("bash", "OUTPUT", command="python a.py").model_copy(update={"failed": True}),
        call("sql", "OUTPUT", query="SELECT 1"),
        call("WebFetch", "OUTPUT", url="https://data.example/x", prompt="read it"),
    ]
    assert code_listing(outcome(*steps)).split("\n\n") == [
        *("## 1. Write `a.py`", "```python\nprint(1)\n```", "## 2. Edit `a.py`", "```diff\n-1\n+2\n```"),
        *("## 3. bash (failed)", "```bash\npython a.py\n```", "## 4. sql", "```sql\nSELECT 1\n```"),
        *("## 5. WebFetch", "```text\nhttps://data.example/x\n```\n"),
    ]
    assert code_listing(outcome()) == "This trial called no tool.\n"
