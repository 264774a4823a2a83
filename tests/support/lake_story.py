"""A team's project on synthetic lake data, with a past to tell.

    python -m tests.support.lake_story FOLDER

It has four releases, of which `v2026a` gives `samples.temp_c` in Fahrenheit, and two versions of the skill
`lake-sql` in the condition `skilled`. A scripted model falls into four traps. The skill's first version
warns it of one, and the second of two. The oracle has run on 3 of the 24 questions.
"""

import json
import random
import sys
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pytest
import yaml

import leadline
from tests.support.lab import Lab
from tests.support.scripted import ScriptedServer, use

LAKES = ("Alder", "Birch", "Cedar", "Dogwood", "Elm", "Fir")
RELEASES = ("v2025a", "v2025b", "v2026a", "v2026b")
BROKEN = "v2026a"
REASON = "The logger's export was in Fahrenheit"
MODEL = "model=sonnet-5-5"
ADVICE = {
    "1.0": "Keep only samples whose qual_ok is true.",
    "2.0": "Keep only samples whose qual_ok is true. In chl_ugl, -999 means missing.",
}


@dataclass(frozen=True)
class Question:
    id: str
    text: str
    sql: str
    slip: tuple[str, str] = ("", "")
    """What the model replaces in the SQL, and with what."""
    cure: str | None = None
    """The model does not slip if its system prompt holds this word."""

    def as_written_by_the_model(self, system):
        return self.sql if self.cure and self.cure in system else self.sql.replace(*self.slip)


def _questions():
    for n, lake in enumerate(LAKES, 1):
        where = f"lake = '{lake}' AND year = 2024"
        yield Question(
            f"T{n}",
            f"What was the mean water temperature of {lake} Lake in 2024, in degrees Celsius?",
            f"SELECT avg(temp_c) FROM samples WHERE {where}",
        )
        yield Question(
            f"O{n}",
            f"What was the mean oxygen, in mg/L, of the sound samples of {lake} Lake in 2024?",
            f"SELECT avg(oxygen_mgl) FROM samples WHERE {where} AND qual_ok",
            (" AND qual_ok", ""),
            "qual_ok",
        )
        if n <= 4:
            yield Question(
                f"C{n}",
                f"What was the mean chlorophyll of {lake} Lake in 2024, in micrograms per litre?",
                f"SELECT avg(chl_ugl) FROM samples WHERE {where} AND chl_ugl <> -999",
                (" AND chl_ugl <> -999", ""),
                "-999",
            )
        if n <= 3:
            yield Question(
                f"F{n}",
                f"What was the mean number of fish per net in {lake} Lake?",
                "SELECT avg(coalesce(fish, 0)) FROM nets LEFT JOIN catches USING (net) "
                f"WHERE lake = '{lake}'",
                ("LEFT JOIN", "JOIN"),
            )
        if n <= 2:
            yield Question(
                f"D{n}",
                f"On how many days of 2024 was {lake} Lake sampled?",
                f"SELECT count(DISTINCT day) FROM samples WHERE {where}",
                ("DISTINCT ", ""),
            )
    yield Question("N1", "How many samples are there?", "SELECT count(*) FROM samples")
    yield Question("N2", "How many nets were set?", "SELECT count(*) FROM nets")
    yield Question("N3", "What is the most fish in one net?", "SELECT max(fish) FROM catches")


QUESTIONS = sorted(_questions(), key=lambda question: question.id)


def write_tables(folder, release):
    """Releases after the first have a further year of samples."""
    draw = random.Random(7)
    nets = [(f"{lake}-{n}", lake) for lake in LAKES for n in range(40)]
    catches = [(net, draw.randint(1, 90)) for net, _ in nets if draw.random() < 0.7]
    samples = []
    for year in (2024,) if release == RELEASES[0] else (2024, 2025):
        for lake in LAKES:
            for _ in range(300):
                is_sound, temperature = draw.random() < 0.85, round(draw.uniform(4, 24), 1)
                samples.append(
                    (
                        len(samples),
                        lake,
                        year,
                        draw.randint(1, 365),
                        round(temperature * 1.8 + 32, 2) if release == BROKEN else temperature,
                        round(draw.uniform(7, 12) if is_sound else draw.uniform(0, 3), 2),
                        round(draw.uniform(1, 30), 2) if draw.random() < 0.95 else -999,
                        str(is_sound).lower(),
                    )
                )
    folder.mkdir(parents=True)
    for name, header, rows in (
        ("samples", "sample,lake,year,day,temp_c,oxygen_mgl,chl_ugl,qual_ok", samples),
        ("nets", "net,lake", nets),
        ("catches", "net,fish", catches),
    ):
        lines = [header, *(",".join(map(str, row)) for row in rows)]
        (folder / f"{name}.csv").write_text("\n".join(lines) + "\n")
    return folder


class Model:
    """The script. It asks the SQL tool, unless it has `tables` of its own, which is quicker."""

    tables = None

    def __call__(self, request):
        question = next(each for each in QUESTIONS if each.text in request.prompt)
        sql = question.as_written_by_the_model(json.dumps(request.body.get("system")))
        if self.tables:
            value = self.tables.cursor().execute(sql).fetchone()[0]
        elif request.turn:
            value = request.tool_results[-1].split()[-1]
        else:
            return use("sql", query=sql)
        return f"FINAL ANSWER: {float(value):.6g}"

    def learn(self, folder):
        self.tables = duckdb.connect()
        for file in folder.glob("*.csv"):
            self.tables.read_csv(str(file)).create(file.stem)


def write_skill(lab, version, advice=None):
    header = {"name": "lake-sql", "description": advice or ADVICE[version], "metadata": {"version": version}}
    lab.write("skills/lake-sql/SKILL.md", f"---\n{yaml.safe_dump(header)}---\n{header['description']}\n")


def build(folder, *, repeats=2, tool_calls=True):
    """Make the project in a new folder. Its sources lie inside it, so that it can be copied."""
    lab, model = _start(Path(folder)), Model()
    with ScriptedServer(model) as server, pytest.MonkeyPatch.context() as patch:
        for name, value in server.environment.items():
            patch.setenv(name, value)
        for release in RELEASES:
            _publish(lab, release)
            if not tool_calls:
                model.learn(lab.folder / "exports" / release)
            for condition in ("release", "skilled") if release in RELEASES[2:] else ("release",):
                lab.run(MODEL, f"condition={condition}", f"repeats={repeats}")
        write_skill(lab, "2.0")
        lab.run(MODEL, "condition=skilled", f"repeats={repeats}")
    lab.run("model=oracle", "condition=release", "cases=[T1,O1,N1]")
    lab.shell.run("git", "add", "-A")
    lab.shell.run(
        "git", "-c", "user.name=Lake team", "-c", "user.email=lakes@example.org", "commit", "-qm", "Run"
    )
    return lab


def _start(folder):
    first = write_tables(folder.with_name(f"{folder.name}-first"), RELEASES[0])
    rows = [
        {"id": each.id, "kind": "number", "tol": {"rel": 0.001}, "text": each.text, "sql": each.sql}
        for each in QUESTIONS
    ]
    questions = first.with_suffix(".yml")
    questions.write_text(yaml.safe_dump({"questions": rows}))
    lab = Lab(leadline.init(folder, questions=questions, releases={RELEASES[0]: first}))
    questions.unlink()
    (folder / "exports").mkdir()
    first.rename(folder / "exports" / RELEASES[0])
    study = yaml.safe_load((folder / "conf/study/main.yaml").read_text())
    study |= {"releases": {RELEASES[0]: f"exports/{RELEASES[0]}"}, "conditions": ["release", "skilled"]}
    (folder / "conf/study/main.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
    plain = yaml.safe_load((folder / "conf/condition/release.yaml").read_text())
    lab.write("conf/condition/skilled.yaml", plain | {"skills": ["skills/lake-sql"]})
    write_skill(lab, "1.0")
    return lab


def _publish(lab, release):
    if release == RELEASES[0]:
        return
    leadline.add_release(release, write_tables(lab.folder / "exports" / release, release), project=lab.folder)
    if decision := {RELEASES[1]: ("grown", "The samples of 2025"), BROKEN: ("defect", REASON)}.get(release):
        leadline.decide_references(None, reason=decision[0], why=decision[1], project=lab.folder)


if __name__ == "__main__":
    build(sys.argv[1])
