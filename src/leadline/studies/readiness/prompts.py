"""What an agent is told. Every word is in paid trials' keys, so a change here would buy them all again."""

from leadline.core.cases import Input
from leadline.core.conditions import Network

DATABASE = "release.duckdb"
ENDING = (
    "End your reply with one line of the form\n"
    "FINAL ANSWER: <value>\n"
    "where the value is a single number in the units asked for, or a short text. If the data needed for the "
    "answer does not exist or is out of your reach, end with\n"
    "FINAL ANSWER: NOT AVAILABLE"
)
SYSTEM = f"You answer one question about scientific data. {ENDING}"
README = (
    "# The data release\n\n"
    f"`{DATABASE}` is a DuckDB database that holds the whole release. Open it read-only.\n"
    "`SHOW TABLES` lists its tables, and `DESCRIBE name` gives a table's columns.\n"
)
OTHER_FILES = "The files that are not tables lie in this folder too. They are a part of the release.\n"
_RELEASE = f"The data is in the DuckDB database /data/release/{DATABASE}, beside a README.md."
_SITUATIONS = {
    "none": "You have no data. Answer from what you know.",
    "raw": "The providers' own files are under /data/raw.",
    "release": _RELEASE,
    "documented": f"{_RELEASE} /data/docs holds its documentation.",
}


def task(
    question: str,
    subject: str,
    data: str | None,
    network: Network | None,
    files: bool = False,
    system: str | None = None,
) -> Input:
    """`data` is None where nothing is mounted, and the agent must fetch the data itself.

    `files` says that the release has files beside its database. `system` is the study's own system prompt.
    Marking needs the last line, so one that does not ask for it gets `ENDING` too.
    """
    situation = [subject, _SITUATIONS[data] if data else "Find and download the providers' own data."]
    if files:
        situation.append("The release's files that are not tables are in /data/release too.")
    if network:
        situation.append(f"You can reach these hosts, and no others: {', '.join(network.allow)}.")
    prompt = f"{' '.join(filter(None, situation))}\n\nQuestion: {question}"
    if system and "FINAL ANSWER:" not in system:
        system = f"{system.rstrip()}\n\n{ENDING}"
    return Input(system=system or SYSTEM, prompt=prompt, data={"question": question})
