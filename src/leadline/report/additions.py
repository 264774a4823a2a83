"""What agents made of the skills and servers that they were given."""

import json
import re
import statistics
from collections.abc import Sequence
from typing import Any

from leadline.core.findings import Block, Findings, Section, Table
from leadline.core.plans import by_cell
from leadline.core.records import Step
from leadline.core.results import Result
from leadline.report.tables import contestant_name, percent


def additions_findings(results: Sequence[Result]) -> Findings:
    cells = by_cell(each for each in results if each.complete and each.cell.versions)
    skills, tools = ([row for cell in cells for row in rows(cell)] for rows in (_skill_rows, _tool_rows))
    blocks: list[Block] = []
    if skills:
        shown = [row | {"share": percent(row["opened in"] / row["trials"])} for row in skills]
        blocks.append(
            Table.of("Skills: the trials in which a call named the skill or one of its files.", shown)
        )
    if tools:
        shown = [row | {"calls": row["calls"] or "never used"} for row in tools]
        blocks.append(Table.of("Servers' tools. An error is the tool's own, and went to the agent.", shown))
    numbers: dict[str, Any] = {"skills": skills, "server_tools": tools} if blocks else {}
    return Findings("", [Section("Skills and servers", blocks)] if blocks else [], numbers)


def _skill_rows(results: Sequence[Result]) -> list[dict[str, Any]]:
    return [
        {
            **_names(results[0]),
            "skill": name,
            "version": results[0].cell.versions[name],
            "opened in": sum(any(_opens(step, name) for step in _calls(each)) for each in results),
            "trials": len(results),
        }
        for name in results[0].trial.condition.additions.skills
    ]


def _tool_rows(results: Sequence[Result]) -> list[dict[str, Any]]:
    rows = []
    for tool in (each.name for each in results[0].trial.condition.tools if "server" in each.identity()):
        calls = [step for result in results for step in _calls(result) if step.tool == tool]
        seconds = [each for step in calls if isinstance(each := step.details.get("seconds"), float)]
        rows.append(
            {
                **_names(results[0]),
                "tool": tool,
                "calls": len(calls),
                "errors": sum(step.failed for step in calls),
                "median seconds": round(statistics.median(seconds), 3) if seconds else None,
                "total seconds": round(sum(seconds), 3),
            }
        )
    return rows


def _names(result: Result) -> dict[str, str]:
    return {"agent": contestant_name(result.cell.contestant), "condition": result.cell.condition}


def _calls(result: Result) -> list[Step]:
    return [step for record in result.records for step in record.outcome.transcript if step.kind == "tool"]


def _opens(step: Step, skill: str) -> bool:
    if step.failed:
        return False
    if step.tool == "Skill":
        return step.arguments.get("skill") == skill
    return bool(re.search(rf"skills/(\*|{re.escape(skill)})(?![\w-])", json.dumps(step.arguments)))
