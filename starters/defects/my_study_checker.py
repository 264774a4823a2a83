import csv
import json

from leadline import Agent

RANGES = {"temperature_c": (0, 35), "ph": (5, 9), "oxygen_mg_l": (0, 20)}


class RangeChecker(Agent):
    """Looks for values out of range and for repeated rows. It does not read dates."""

    def run(self, task, workspace):
        lines = task.data["text"].splitlines()
        rows = list(csv.DictReader(lines))
        findings = [
            f"{column} is out of range"
            for column, (low, high) in RANGES.items()
            if any(not low <= float(row[column]) <= high for row in rows)
        ]
        if len(set(lines)) < len(lines):
            findings.append("some rows are repeated")
        return json.dumps({"status": "faulty" if findings else "clean", "findings": findings})
