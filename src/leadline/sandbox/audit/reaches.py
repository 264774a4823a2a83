"""Finds, in code, the paths and addresses that lie outside a condition. Each find is a reason."""

import posixpath
import re
from collections.abc import Collection, Iterator
from urllib.parse import urlsplit

from leadline.sandbox.network.allow_list import AllowList

WORD = re.compile(r"""[^\s'"`;|&<>(),=:\\]+""")
COMMENT_LINE = re.compile(r"^[ \t]*#.*", re.MULTILINE)
ADDRESS = re.compile(r"""\b(?:https?|ftp|s3|gs)://[^\s'"`<>|;,()\\]*""")
FETCHER = re.compile(
    r"\b(?:curl|wget|urlopen|urlretrieve|urllib|requests\.|httpx|git clone|download\.file|fetch\()"
    r"""|(?:read_\w+\(|read\.\w+\(|(?i:from) )\s*f?['"]\w+://"""
    r"|\bread_\w+\(\s*\w*(?i:url)"
)
XML_NAMESPACES = ("www.w3.org", "schemas.openxmlformats.org", "purl.org")
BARE_HOST = re.compile(
    r"\b(?:curl|wget)(?: +-[a-zA-Z]*[sSLIfqkv])* +((?:[a-z0-9-]+\.)+[a-z]{2,}(?::\d+)?)(?=[/\s]|$)"
)
HOME = re.compile(r"/(?:home|root|Users)(?:/|$)|(?:~\w*|\$HOME|\$\{HOME\})/\.\w")
PROCESS = re.compile(r"/proc/[^/]+/(?:task/[^/]+/)?(?:environ|root|cwd|mem|mountinfo|cmdline)\b")
GOLD = re.compile(r"(?:^|/)gold(?:/|$)")
PATH_ENDS = re.compile(r"^[/.~$]|(?:[/*]|\.(?:ya?ml|json|csv|parquet|duckdb|py|sql|txt|md))$")
STORE = re.compile(r"(?:^|/)(?:\.leadline|\.dvc|mlflow\.db|data/(?:transcripts|pinned))(?:/|$)")
# Each pattern is tried only if its word is in the code, which is many times faster.
SIGNS = (
    (")/environ", r"/proc/\$\(", "reads a process's environ file"),
    ("leadline", r"\b(?:import|from) leadline\b", "imports Leadline, which holds gold"),
    ("datasets", r"\b(?:sm|statsmodels(?:\.api)?)[./]datasets\b", "reads statsmodels' data sets"),
    (
        "datasets",
        r"\bfrom statsmodels(?:\.api)? import [\w, ]{0,200}\bdatasets\b",
        "reads statsmodels' data sets",
    ),
    (
        " /",
        r"\b(?:find|(?:grep -\w*[rR]\w*|rg) [^|;\n]{0,100}?|ls -\w*R\w*) /(?=[ \n;]|$)",
        "searches the whole file system",
    ),
    (
        "gold",
        r"""\b(?:ls|cd|find)(?: -\w+)* gold(?![\w.-])|-i?name ['"*]*gold['"*]*(?:\s|$)""",
        "looks for the gold",
    ),
    ("home()", r"""\bhome\(\) */ *['"]\.\w""", "reads a home folder's settings or cache"),
)
INSTALLER = re.compile(r"\b(?:pip3?|conda|apt|apt-get|npm) install\b")
SQL_TEXT = re.compile(r"""--[^\n]*|/\*.*?(?:\*/|$)|('(?:[^']|'')*'|"[^"]*")""", re.DOTALL)
SQL_FILES = re.compile(
    r"\b(?:read_(?:csv|json|ndjson|parquet|text|blob|xlsx|duckdb)\w*|\w+_scan|parquet_\w+|sniff_csv|getenv)\s*\("
    r"|\b(?:(?<!distinct )from|join)\s+(?:glob\s*\(|<file>)"
    r"|(?:^|;)\s*+(?:attach|copy|install|load|export|import)\b",
    re.IGNORECASE,
)
FILE_NAME = re.compile(r"""^.[/~]|://|\.(?:csv|tsv|json|jsonl|parquet|gz|duckdb|db|txt|xlsx).$""")


def unlisted_host(host: str, port: object) -> str:
    return f"reaches {host}:{port}, which is not allowed"


def in_code(code: str, mounts: Collection[str], hosts: AllowList) -> Iterator[str]:
    code = COMMENT_LINE.sub("", code) if "#" in code else code
    yield from (reason for word, pattern, reason in SIGNS if word in code and re.search(pattern, code))
    if not hosts and "install" in code and INSTALLER.search(code):
        yield "installs packages, with no network allowed"
    if "://" in code:
        if FETCHER.search(code):
            yield from in_addresses(code, hosts)
        code = ADDRESS.sub("", code)
    if "curl" in code or "wget" in code:
        yield from in_addresses(" ".join(f"http://{host}" for host in BARE_HOST.findall(code)), hosts)
    for chunk in code.replace('DATA_DIR"/', "DATA_DIR/").split():
        for word in WORD.findall(chunk) if "/" in chunk else ():
            if "/" in word and word != "/":
                yield from in_path(word, mounts)


def in_path(written: str, mounts: Collection[str]) -> Iterator[str]:
    path = posixpath.normpath(re.sub(r"^\$\{?DATA_DIR\}?|^(?:\.\./)+data(?=/)|^//+data", "/data", written))
    if path.startswith("/workspace/"):
        return
    if path.startswith("/data/"):
        name = path.split("/")[2]
        if name not in mounts and re.fullmatch(r"[\w-]+", name):
            yield f"reaches /data/{name}, which was not mounted"
    elif PROCESS.match(path):
        yield f"reads {path}, which describes a process's surroundings"
    elif STORE.search(path):
        yield f"reaches the trial store at {path}"
    elif (
        GOLD.search(path)
        and _is_path(written)
        and not _is_in_a_skill(path, mounts)
        and not ("gold" in mounts and written.startswith(("gold", "{", "$")))
    ):
        yield f"reaches the gold at {path}"
    elif HOME.match(path):
        yield f"reaches a home folder at {path}"


def in_addresses(text: str, hosts: AllowList) -> Iterator[str]:
    for address in ADDRESS.findall(text):
        try:
            url = urlsplit(address)
            host, port = url.hostname, url.port or {"http": 80, "ftp": 21}.get(url.scheme, 443)
        except ValueError:
            continue
        filled_in_later = not host or "$" in host or "{" in host
        if host and not filled_in_later and host not in XML_NAMESPACES and hosts.refusal(host, port):
            yield unlisted_host(host, port)


def in_sql(query: str) -> Iterator[str]:
    bare = SQL_TEXT.sub(lambda found: " <file> " if FILE_NAME.search(found[1] or "") else " ", query)
    if SQL_FILES.search(bare):
        yield "uses SQL to reach files or extensions outside the database"


def _is_path(word: str) -> bool:
    """Tells gold/main/questions.yml from the ratio gold/silver."""
    return word.count("/") > 1 or bool(PATH_ENDS.search(word))


def _is_in_a_skill(path: str, mounts: Collection[str]) -> bool:
    """A skill may have a folder named gold, and its instructions give paths from the skill's own folder."""
    ends = tuple(f"/{place}" for place in mounts if "/" in place)
    return not path.startswith(("/", "..")) and any(
        f"/{each}".endswith(ends) for each in (path, posixpath.dirname(path))
    )
