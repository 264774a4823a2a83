"""Parquet tables that are stored in parts, as Spark, Arrow and Delta Lake write them."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from leadline.core.errors import InputError
from leadline.core.grouping import grouped
from leadline.data.text import parse_json_lines, read_text

PARQUET = (".parquet", ".pq")
DELTA_LOG = "_delta_log"


def parted_tables(names: Collection[str]) -> dict[str, list[str]]:
    """All the files under each folder that is one table, such as `casts` for `casts/year=2024/0.parquet`."""
    logged = {name.partition(f"{DELTA_LOG}/")[0] for name in names if DELTA_LOG in name.split("/")[:-1]}

    def table(name: str) -> str | None:
        folders = PurePosixPath(name).parts[:-1]
        for depth, folder in enumerate([*folders, ""]):
            if "=" in folder or "".join(f"{each}/" for each in folders[:depth]) in logged:
                return "/".join(folders[:depth])
            if folder.lower().endswith(".parquet"):
                return "/".join(folders[: depth + 1])
        return None

    found = grouped((name for name in names if not is_unfinished(name)), table)
    return {
        folder: inside
        for folder, inside in found.items()
        if folder is not None and any(name.lower().endswith(PARQUET) for name in inside)
    }


def is_unfinished(name: str) -> bool:
    """Whether it is what a Spark job wrote and never committed."""
    return bool(re.search(r"(^|/)_temporary/\d+/", name))


def live_parts(folder: str, files: Mapping[str, Path]) -> list[str]:
    """Of a table's files, those that hold its rows. A folder such as `_staging` is the writer's own."""
    inner = {PurePosixPath(name).relative_to(folder): name for name in files}
    if any(path.parts[0] == DELTA_LOG for path in inner):
        return _logged_parts(PurePosixPath(folder), files)
    return [
        name
        for path, name in inner.items()
        if name.lower().endswith(PARQUET)
        and not any(each.startswith("_") and "=" not in each for each in path.parts[:-1])
    ]


def _logged_parts(folder: PurePosixPath, files: Mapping[str, Path]) -> list[str]:
    """Those that Delta Lake's log has added and not removed."""

    def refusal(cause: str) -> InputError:
        return InputError(f"The Delta table '{folder}' {cause}. Export it as plain Parquet.")

    commits = sorted(name for name in files if re.search(rf"{DELTA_LOG}/\d{{20}}\.json$", name))
    if not commits or [int(PurePosixPath(name).stem) for name in commits] != list(range(len(commits))):
        raise refusal("has a log that lacks some commits")
    live = set[str]()
    for name in commits:
        try:
            for action in parse_json_lines(read_text(files[name]), files[name]).values():
                settings = action.get("metaData", {}).get("configuration") or {}
                is_mapped = settings.get("delta.columnMapping.mode", "none") != "none"
                if is_mapped or action.get("add", {}).get("deletionVector"):
                    raise refusal("has column mapping or deletion vectors, which are not read")
                if "add" in action:
                    live.add(str(folder / unquote(action["add"]["path"])))
                elif "remove" in action:
                    live.discard(str(folder / unquote(action["remove"]["path"])))
        except (AttributeError, KeyError, TypeError):
            raise refusal(f"has a damaged commit, {name}") from None
    if lacking := sorted(live - files.keys()):
        raise refusal(f"lacks {lacking[0]}, which its log lists")
    return [name for name in files if name in live]
