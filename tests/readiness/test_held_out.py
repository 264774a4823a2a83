"""A held-out question is in no output without `--held-out`, and in nothing that git tracks."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

import leadline
from leadline.core.errors import InputError
from leadline.core.storage.project import Project
from leadline.operations.config.request import Request
from leadline.operations.config.selection import open_study
from leadline.operations.sheets import as_of_today
from leadline.results.scoresheets import ScoreSheet
from leadline.studies.readiness.questions import read_questions
from leadline.studies.readiness.set_aside import set_aside_held_out
from tests.support.paid_project import in_process
from tests.support.projects import Shell
from tests.support.scripted import ScriptedServer
from tests.support.small_study import MODEL, asked, question, small_project, write_questions, write_release

TEXT, SQL, ANSWER, WHY = "marktext", "marksql", "markanswer", "markwhy"
OLD, NEW = 7310457, 8420563
MARKERS = (TEXT, SQL, ANSWER, WHY, str(OLD), str(NEW))
HIDDEN = question(
    3,
    text=f"How many eggs were caught at s3, {TEXT}?",
    # It gives two rows, so that there is a warning about it.
    sql=f"select eggs as {SQL} from tows where station in ('s3', 's4') order by station",
    held_out=True,
)
FIXTURE = Path(__file__).parents[1] / "fixtures" / "held-out-1"


def found_in(text):
    return [marker for marker in MARKERS if marker in text]


def leaking(files):
    return {str(each): found for each in files if (found := found_in(each.read_bytes().decode("latin-1")))}


def tracked(shell):
    names = shell.run("git", "ls-files", "--cached", "--others", "--exclude-standard", "-z").stdout
    return [path for name in names.split("\0") if (path := shell.folder / name).is_file()]


def reply(request):
    return f"FINAL ANSWER: {ANSWER if asked(request) == 3 else 10 * asked(request)}"


@pytest.mark.slow
def test_no_command_shows_it_git_never_has_it_and_dvc_brings_it_to_a_clone(tmp_path, monkeypatch):
    questions = write_questions(tmp_path / "questions.yml", [question(1), HIDDEN, question(2)])
    v1, v2 = write_release(tmp_path / "v1", s3=OLD), write_release(tmp_path / "v2", s3=NEW)
    made = in_process(Shell(tmp_path), monkeypatch)(
        "init", "lab", f"--questions={questions}", f"--release=v1={v1}"
    )
    assert made.exit_code == 0 and not found_in(made.output), made.output
    lab = Shell(tmp_path / "lab")

    def run(*words, expect=(0,)):
        done = in_process(lab, monkeypatch)(*words)
        assert done.exit_code in expect, (words, done.output)
        assert "--held-out" in words or not found_in(done.output), (words, done.output)
        return done.stdout if "--json" in words else done.output

    def commit():
        lab.run("git", "add", "--all")
        lab.run("git", "commit", "--quiet", "--message", "Score")

    lab.edit("conf/study/main.yaml", "- model: keyword", "- model: sonnet-5-5\n  conditions: [closed]")
    with ScriptedServer(reply) as server:
        lab.environment = server.environment
        done = lab.run("dvc", "repro", LEADLINE_MAX_USD="5")
    assert not found_in(done.stdout + done.stderr)
    run("gate", "--accept", "model=oracle")
    commit()

    assert "Q3" in run("release", "add", "v2", str(v2))
    run("run", "tracking=off")
    run("gate", "--no-worse", "model=oracle", expect=(1,))
    for words in (
        ["references"],
        ["results"],
        ["review", "--all"],
        ["plan"],
        ["history"],
        ["report"],
        ["tables"],
        ["compare", "HEAD", "workspace"],
        ["explain", "release=v1", "release=v2"],
        ["explain", "HEAD", "workspace"],
    ):
        run(*words, expect=(0, 1))
        run(*words, "--json", expect=(0, 1))
    run("doctor", expect=(0, 1))
    run("results", "--csv")
    run("export", "archive", "--out", str(tmp_path / "out"))
    [row] = [each for each in json.loads(run("results", "--json", *MODEL)) if each["case"] == "Q3"]
    assert (row["answer"], row["reference"], row["correct"]) == (None, None, False)
    assert "--held-out" in run("show", row["trial"], expect=(2,))
    returned = [leadline.review(), leadline.history(), leadline.compare("HEAD", "workspace")]
    returned += [leadline.plan(), leadline.run("model=oracle", "tracking=off"), returned[-1].pairs]
    assert not found_in(leadline.load_results().to_csv() + repr(returned))

    assert found_in(run("show", "--held-out", row["trial"])) == [TEXT, ANSWER, str(OLD)]
    assert found_in(run("references", "--held-out")) == [str(OLD), str(NEW)]
    assert ANSWER in run("results", "--held-out", "--csv")
    [doubtful] = [each for each in json.loads(run("review", "--held-out", "--json")) if each["case"] == "Q3"]
    run("review", "rule", doubtful["id"], "--as", "wrong", "--why", WHY)
    run("references", "decide", "Q3", "--as", "corrected", "--why", WHY)
    # The sheet in git has neither answer nor reference, and is still held to today's.
    oracle = json.loads(run("compare", "HEAD", "workspace", "model=oracle", "--json"))["cells"][0]
    assert oracle["cases_to_decide"] == []
    assert (oracle["scores"]["correct"]["before"], oracle["scores"]["correct"]["after"]) == (2 / 3, 1)

    for stage in ("plan", "run", "report"):
        run("stage", stage, "main")
    run("stage", "check")
    lab.run("dvc", "remote", "add", "--default", "shelf", tmp_path / "shelf")
    lab.run("dvc", "commit", "--force")
    lab.run("dvc", "push")
    commit()
    assert not found_in(lab.run("git", "log", "--patch", "--text", "--all").stdout)
    shown = [*lab.folder.glob("reports/**/*"), *lab.folder.glob(".leadline/*mlflow*/**/*")]
    shown += [*lab.folder.glob(".leadline/*mlflow*"), *tmp_path.glob("out/**/*")]
    assert any("mlflow" in str(each) for each in shown)
    assert not leaking(filter(Path.is_file, shown))

    results = leadline.load_results(held_out=True).drop(columns="seconds")
    lab.run("git", "clone", "--quiet", ".", tmp_path / "clone")
    lab = Shell(tmp_path / "clone")
    assert "dvc pull gold/main/held_out" in run("results", expect=(2,))
    lab.run("dvc", "pull")
    assert leadline.load_results(held_out=True).drop(columns="seconds").equals(results)
    lab.edit("gold/main/held_out/questions.yml", TEXT, "edited")
    assert "dvc add gold/main/held_out" in run("results", expect=(2,))


@pytest.fixture
def lab(tmp_path):
    shell = small_project(tmp_path)
    write_release(tmp_path / "v2", s3=OLD)
    (tmp_path / ".gitignore").write_text("/.leadline/\n/v?/\n")
    shell.run("git", "init", "--quiet")
    return shell


def opened(lab, *words):
    return open_study(Project.find(lab.folder), Request.parse(words))


def yaml_file(entries):
    return yaml.safe_dump({"questions": entries}, sort_keys=False)


BY_HAND = f"""# Our questions, in °C and ‰.
questions:
  # The first is easy.
  - {json.dumps(question(1))}
  # It is {OLD}.
  - id: Q3  # {WHY}
    kind: number
    held_out: yes
    sql: |
      select max(eggs) as {SQL}
      from tows where station = 's3'
    text: >
      At s3, {TEXT}?

    # {ANSWER}

  # The last is easy too.
  - {{id: Q2, kind: number, text: How many?, sql: select 2}}
"""
ANCHORED = f"""
- {{id: Q3, kind: number, held_out: true, text: {TEXT}, sql: select {OLD}, tol: &tol {{abs: 1}}}}
- {{id: Q1, kind: number, text: One, sql: select 1, tol: *tol}}
"""


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("q.yml", BY_HAND),
        ("q.yml", BY_HAND.replace("\n", "\r\n")),
        ("q.yml", ANCHORED),
        ("q.yml", yaml_file([HIDDEN])),
        ("q.json", json.dumps({"release": "v2", "questions": [question(1), HIDDEN]}, indent="\t")),
        ("q.json", json.dumps([HIDDEN, question(1)])),
        ("q.jsonl", "".join(json.dumps(each) + "\n\n" for each in (question(1), HIDDEN))),
        (
            "q.csv",
            f"id,kind,text,sql,held_out\nQ1,number,One,select 1,\nQ3,number,{TEXT},select {OLD},true\n",
        ),
    ],
    ids=["by hand", "crlf", "anchors", "alone", "json", "bare json", "json lines", "csv"],
)
def test_a_question_that_is_marked_later_leaves_git_and_nothing_changes(lab, name, text):
    (path := lab.folder / "gold" / "main" / name).write_bytes(text.encode())
    lab.run("git", "add", "--all")
    before = read_questions(path)
    assert opened(lab, f"study.questions=gold/main/{name}").file == before
    assert not leaking(tracked(lab))
    assert read_questions(path) == before
    assert set_aside_held_out(Project.find(lab.folder), "main", path) == []
    if "Our questions" in text:
        assert all(
            each in path.read_text("utf-8") for each in ("Our questions", "first is easy", "last is easy")
        )


def test_a_script_goes_with_its_question(lab):
    scripted = question(3, sql=None, python="scripts/q3.py", held_out=True)
    path = write_questions(lab.folder / "gold/main/questions.yml", [{k: v for k, v in scripted.items() if v}])
    (path.parent / "scripts").mkdir()
    (path.parent / "scripts/q3.py").write_text(f"print({OLD})\n")
    before = read_questions(path)
    assert opened(lab).file == opened(lab).file == before
    assert not leaking(tracked(lab))


def test_a_missing_question_is_an_error(lab):
    path = write_questions(lab.folder / "gold/main/questions.yml", [question(1), HIDDEN])
    assert opened(lab).case_ids() == ["Q1", "Q3"]
    shutil.rmtree(path.parent / "held_out")
    with pytest.raises(InputError, match=r"does not hold: Q3\. Run `dvc pull`"):
        opened(lab).case_ids()


@pytest.mark.parametrize("sql", [f"select {SQL} from tows", f"select '{ANSWER}'"])
def test_an_error_quotes_it_only_on_request(lab, sql):
    write_questions(lab.folder / "gold/main/questions.yml", [question(1), HIDDEN | {"sql": sql}])
    for held_out in (False, True):
        with pytest.raises(InputError, match="Q3") as error:
            leadline.load_results(project=lab.folder, held_out=held_out)
        assert bool(found_in(str(error.value))) == held_out


def test_all_that_was_written_while_it_was_public_leaves_git_and_nothing_runs_again(lab, monkeypatch):
    path = write_questions(
        lab.folder / "gold/main/questions.yml", [question(1), HIDDEN | {"held_out": False}]
    )
    run = in_process(lab, monkeypatch)
    run("references", "decide", "Q3", "--as", "corrected", "--why", WHY)
    run("stage", "run", "main")
    run("stage", "report", "main")
    answers = leadline.review("model=oracle")
    leadline.rule([each.id for each in answers], "model=oracle", correct=False, why="No.")
    before = leadline.load_results(), leadline.list_references(), leadline.review("model=oracle")
    (lab.folder / "data/.gitignore").write_text("/transcripts/\n")
    (lab.folder / "reports/.gitignore").write_text("/main\n")  # As DVC does for its outputs.
    assert len(leaking(tracked(lab))) == 4

    lab.edit(path, "held_out: false", "held_out: true")
    assert "0 done, 2 reused" in run("run", "tracking=off").stderr
    assert not leaking(tracked(lab))
    assert leadline.load_results(held_out=True).equals(before[0].assign(held_out=[False, True]))
    assert (
        leadline.list_references(held_out=True),
        leadline.review("model=oracle", held_out=True),
    ) == before[1:]


def test_imported_answers_to_it_stay_out_of_git(lab):
    write_questions(questions := lab.folder / "v1/questions.yml", [question(1), HIDDEN])
    (runs := lab.folder / "v1/runs.csv").write_text(f"model,condition,id,rep,answer\nm,raw,Q3,1,{ANSWER}\n")
    (gold := lab.folder / "v1/gold.csv").write_text(f"id,kind,reference\nQ1,number,10\nQ3,number,{OLD}\n")
    words = ("study=other", "tracking=off")
    leadline.import_runs(runs, *words, references=gold, questions=questions, project=lab.folder)
    assert list(leadline.load_results(*words, project=lab.folder, held_out=True).answer) == [ANSWER]
    assert not [each for each in tracked(lab) if "imported" in each.parts]


def test_the_stored_layout_opens_whole(lab):
    shutil.copytree(FIXTURE, lab.folder, dirs_exist_ok=True)
    study = opened(lab)
    assert study.case_ids() == ["Q1", "Q3"] and study.rulings.covers("Q3")
    assert study.key.stored.questions["Q3"].decisions[0].after == str(OLD)
    sheet = as_of_today(study, ScoreSheet.parse((FIXTURE / "data/scores/main.json").read_text(), FIXTURE))
    assert {row.case: row.reference for row in sheet.rows} == {"Q1": 10, "Q3": OLD}


def test_an_old_answer_is_marked_again_though_another_scorer_failed_on_it(lab):
    shutil.copytree(FIXTURE, lab.folder, dirs_exist_ok=True)
    sheet = ScoreSheet.parse((FIXTURE / "data/scores/main.json").read_text(), FIXTURE)
    scores = {"correct": leadline.Score.of(1), "size": leadline.Score.failed("KeyError")}
    row = next(each for each in sheet.rows if each.case == "Q1")
    row = row.model_copy(update={"reference": 99, "answer": "99", "scores": scores})
    [today] = as_of_today(opened(lab), sheet.model_copy(update={"rows": (row,)})).rows
    assert (today.reference, today.value()) == (10, 0)
