import ast
import os
import pkgutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import ModuleType

import pytest

import leadline as api
from tests.support.projects import Shell
from tests.support.small_study import MODEL, small_project, write_questions, write_release

QUICK = ("condition=closed", "cases=[Q1,Q2]", "tracking=off")
CLASS = """
import leadline
from own_numbers import NUMBER
class Constant(leadline.Agent):
    def run(self, task, workspace):
        return f"FINAL ANSWER: {NUMBER + %d}"
"""
FUNCTION = """
def solve(task, workspace):
    from own_numbers import NUMBER
    return f"FINAL ANSWER: {NUMBER + %d}"
"""
FUNCTION_AGENT = "_target_: leadline.agents.function.FunctionAgent\nfunction: "
OWN_AGENTS = {
    "class": ("own.py", CLASS, "_target_: own.Constant"),
    "module": ("own.py", FUNCTION, FUNCTION_AGENT + "own:solve"),
    "script": ("agents/own.py", FUNCTION, FUNCTION_AGENT + "agents/own.py:solve"),
}


@pytest.fixture
def elsewhere(tmp_path, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    monkeypatch.setattr(os, "chdir", lambda folder: pytest.fail("It changed the working folder."))
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    assert not list(Path().iterdir())


def write_agent(folder, way, number, added=0):
    file, source, config = OWN_AGENTS[way]
    (folder / file).parent.mkdir(exist_ok=True)
    (folder / file).write_text(source % added)
    (folder / file).with_name("own_numbers.py").write_text(f"NUMBER = {number}")
    (folder / "conf/model/own.yaml").write_text(config)


def answers(folder):
    run = api.run("model=own", *QUICK, project=folder)
    assert run.ok
    return {result.grade.answer for result in run.results}


def test_every_name_loads_is_typed_and_hides_no_subpackage():
    imports = ast.parse(Path(api.__file__).with_suffix(".pyi").read_text()).body
    typed = {name.name for node in imports if isinstance(node, ast.ImportFrom) for name in node.names}
    assert typed == set(api.__all__) <= set(dir(api))
    assert all(getattr(api, name).__doc__ for name in api.__all__)
    assert not typed & {module.name for module in pkgutil.iter_modules(api.__path__)}


@pytest.mark.slow
def test_the_functions_give_what_the_commands_print(leadline, project, capfd):
    assert api.plan("cases=[Q1,Q2]").to_json() == leadline("plan", "--json", "cases=[Q1,Q2]")
    run = api.run("release=v1,v2", "cases=[Q1,Q2]", "tracking=off", multirun=True)
    assert (run.ok, run.spent_usd) == (True, 0)
    assert [cell.scores["correct"].value for cell in run.cells] == [0.5, 1]
    report = api.write_report()
    assert "How many eggs" in report.page.read_text()
    assert api.show(run.results[0].trial.key[:10], "release=v1").result.value() == 0
    assert api.export_archive(out="trials") == 2
    assert "FAIL" not in {each.state for each in api.doctor() if each.subject == "study main"}
    assert len(repr(run)) + len(repr(report)) < 1000
    assert capfd.readouterr() == ("", "")
    assert report.numbers["cells"][0]["accuracy"] == leadline("report", "--json")["cells"][0]["accuracy"]


@pytest.mark.slow
def test_a_session_loads_no_command_and_leaves_the_process_as_it_was(project, tmp_path):
    session = """
import asyncio, os, signal, sys
import hydra, leadline

async def notebook_cell(project):
    for _ in range(2):
        assert leadline.run("cases=[Q1]", project=project).ok
    assert leadline.plan("cases=[Q1]", project=project).reused == 1
    assert leadline.write_report(project=project).page.is_file()

for name in leadline.__all__:
    getattr(leadline, name)
state = lambda: (os.getcwd(), dict(os.environ), signal.getsignal(signal.SIGTERM))
before = state()
with hydra.initialize_config_dir(os.getcwd(), version_base="1.3"):
    asyncio.run(notebook_cell(sys.argv[1]))
    assert hydra.compose("callers").own == 1
assert state() == before, set(state()[1].items()) ^ set(before[1].items())
assert not [name for name in sys.modules if name.startswith("leadline.cli")]
"""
    (tmp_path / "callers.yaml").write_text("own: 1")
    done = Shell(tmp_path).run("python", "-c", session, project.folder)
    assert done.stdout == ""


def test_spending_needs_max_usd(project, server):
    with pytest.raises(api.InputError, match="max_usd is 0"):
        api.run(*MODEL)
    with pytest.raises(api.InputError, match="not a sum of dollars"):
        api.run(*MODEL, max_usd=float("inf"))
    assert not server.requests
    assert api.run(*MODEL, "cases=[Q1]", "max_usd=1").spent_usd > 0
    assert api.run(*MODEL, max_usd=1).cells[0].scores["correct"].value == 1
    assert (api.run(*MODEL).spent_usd, len(server.requests)) == (0, 5)


@pytest.mark.slow
def test_a_failed_gate_is_returned(tmp_path, elsewhere):
    folder = small_project(tmp_path / "one").folder
    write_agent(folder, "class", 10)
    words = ("model=own", "condition=closed")
    with pytest.raises(api.InputError, match="no baseline"):
        api.run_gate(*words, project=folder)
    assert api.accept_gate(*words, project=folder).commit_message
    assert api.accept_gate(*words, project=folder).commit_message is None
    assert api.run_gate(*words, project=folder).passed
    write_agent(folder, "class", 10, added=10)
    assert {change.case for change in api.run_gate(*words, project=folder).changes} == {"Q1", "Q2"}


@pytest.mark.parametrize("way", OWN_AGENTS)
@pytest.mark.slow
def test_two_projects_keep_their_own_modules_and_an_edit_takes_effect(way, tmp_path, elsewhere):
    one, other = (small_project(tmp_path / name).folder for name in ("one", "other"))
    write_agent(one, way, 1)
    write_agent(other, way, 2)
    assert [answers(one), answers(other)] == [{"1"}, {"2"}]
    write_agent(one, way, 1, added=4)
    assert answers(one) == {"5"}
    write_agent(one, way, 2, added=5)
    assert answers(one) == {"7"}
    assert answers(other) == {"2"}


def test_a_module_that_the_notebook_imported_does_not_stand_in_for_another_projects(tmp_path, elsewhere):
    one, other = (small_project(tmp_path / name).folder for name in ("one", "other"))
    write_agent(one, "class", 1)
    write_agent(other, "class", 2)
    session = "import sys, leadline, own\nfor project in sys.argv[1:]:\n"
    session += f"    print(leadline.run('model=own', *{QUICK}, project=project).results[0].grade.answer)"
    done = Shell(one).run("python", "-c", session, other, one)
    assert done.stdout.split() == ["2", "1"]


def test_two_projects_run_side_by_side_in_threads(tmp_path, elsewhere):
    folders = [small_project(tmp_path / name).folder for name in "ab"]
    for number, folder in enumerate(folders):
        write_agent(folder, "class", number)
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(answers, folders)) == [{"0"}, {"1"}]


def test_another_thread_may_import_while_a_run_starts(tmp_path, elsewhere, monkeypatch):
    class Interrupting(str):
        """A module's name that adds a module whenever it is read, as a thread might just then."""

        def split(self, separator):
            monkeypatch.setitem(sys.modules, f"late_{len(sys.modules)}", ModuleType("late"))
            return super().split(separator)

    write_agent(folder := small_project(tmp_path / "one").folder, "class", 1)
    monkeypatch.setitem(sys.modules, Interrupting("interrupting"), ModuleType("interrupting"))
    assert answers(folder) == {"1"}


def test_a_command_finds_its_script_from_another_folder(tmp_path, elsewhere, bubblewrap):
    folder = small_project(tmp_path / "one").folder
    (folder / "own.py").write_text("print('FINAL ANSWER: 20')")
    config = "_target_: leadline.agents.command.CommandAgent\ncommand: [python, own.py]\nsource: [own.py]"
    (folder / "conf/model/own.yaml").write_text(config)
    assert answers(folder) == {"20"}


def test_a_stage_of_one_project_does_not_move_the_store_of_another(tmp_path, elsewhere, monkeypatch):
    folder = small_project(tmp_path / "one").folder
    monkeypatch.setenv("DVC_ROOT", str(Path.cwd()))
    assert api.run("model=decline", *QUICK, project=folder).ok
    assert (folder / ".leadline" / "store").is_dir()


def test_a_project_is_made_from_python(tmp_path, elsewhere):
    questions, release = write_questions(tmp_path / "questions.yml"), write_release(tmp_path / "v1")
    folder = api.init(tmp_path / "new", questions=questions, releases={"v1": release})
    assert api.plan("model=oracle", project=folder).run == 5


@pytest.mark.parametrize(
    ("words", "options", "cause"),
    [
        (["model=nobody"], {}, "no model named 'nobody'"),
        ([["model=oracle"]], {}, "An override is text"),
        ([], {"project": "mistyped"}, "does not exist"),
        (["model=own"], {}, "SystemExit"),
    ],
)
def test_bad_input_raises_and_never_exits(words, options, cause, project):
    write_agent(project.folder, "class", "__import__('sys').exit(3)")
    with pytest.raises(api.InputError, match=cause):
        api.run(*words, **options)


@pytest.mark.slow
def test_results_and_comparisons_load_from_another_folder(leadline, project, tmp_path, monkeypatch):
    assert api.load_results().empty
    leadline("run", "-m", "release=v1,v2", "cases=[Q1,Q2]", "tracking=off")
    monkeypatch.chdir(tmp_path)
    results = api.load_results("release=v1", project=project.folder)
    assert results.set_index("case").correct.to_dict() == {"Q1": False, "Q2": True}
    (cell,) = api.compare_runs("release=v1", "release=v2", project=project.folder)["cells"]
    assert cell["flips"] == [{"case": "Q1", "before": 0, "after": 1}]
    with pytest.raises(api.InputError, match="not in a Leadline project"):
        api.load_results()


def test_tables_are_compared_on_any_key(project):
    comparison = api.compare_tables("v2/tows.csv", "v1/tows.csv", key=["station"])
    assert (comparison.row_f1, comparison.unequal_rows) == (1, 1)


def test_a_users_agent_and_scorer_plug_in_by_target(leadline, project):
    (project.folder / "own_parts.py").write_text(
        "import leadline\n"
        "class Constant(leadline.Agent):\n"
        "    value: int\n"
        "    def run(self, task, workspace):\n"
        "        return f'FINAL ANSWER: {self.value}'\n"
        "def length(result, scale):\n"
        "    return scale * len(result.grade.answer)\n"
    )
    (project.folder / "conf/model/constant.yaml").write_text("_target_: own_parts.Constant\nvalue: 20\n")
    scorer = "study.scorers={length:{_target_:own_parts.length,scale:3}}"
    leadline("run", "model=constant", "condition=closed", "cases=[Q1,Q2]", "tracking=off")
    assert [(row["correct"], row["length"]) for row in leadline("results", "--json", scorer)] == [
        (False, 6),
        (True, 6),
    ]
    assert leadline("plan", "--json", "model=constant", "condition=closed", "model.value=3")["reused"] == 0
