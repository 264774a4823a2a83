"""A page's `sh` blocks run in order in a new project. Its `console` blocks need a key or outside files."""

import re
import shlex
import shutil

import click
import pytest

import leadline
from leadline.agents.anthropic_loop import AnthropicAgent
from leadline.cli import main
from leadline.core.cells import Server
from leadline.core.conditions import Limits
from leadline.operations.config.building import Options
from leadline.studies.defects.config import Recipe
from leadline.studies.defects.standards import StandardsStudy
from leadline.studies.defects.study import DefectsStudy
from leadline.studies.harmonization.config import CorpusConfig
from leadline.studies.harmonization.study import HarmonizationStudy
from leadline.studies.holdout.spec import Spec
from leadline.studies.holdout.study import HoldoutStudy
from leadline.studies.holdout.table_task import TableSettings
from leadline.studies.readiness.study import ReadinessStudy
from tests.support import command_page, needs
from tests.support.projects import Shell

PAGES = [needs.REPOSITORY / "README.md", *sorted((needs.REPOSITORY / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def new_project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs")
    Shell(folder).leadline("init", "new")
    return folder / "new"


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh")], ids=lambda page: page.stem)
def test_the_commands_that_a_page_shows_run(page, new_project, tmp_path):
    needs.program("bwrap")
    shell = Shell(shutil.copytree(new_project, tmp_path / "new"))
    assert shell.run("bash", "-euo", "pipefail", "-c", "\n".join(blocks(page, "sh"))).stdout


def test_every_command_and_flag_that_a_page_shows_exists():
    text = "\n".join(
        block for page in PAGES for language in ("sh", "console") for block in blocks(page, language)
    )
    lines = re.findall(r"^(?:\$ )?(?:\w+=\S+ )*leadline (.*)", text.replace("\\\n", " "), re.MULTILINE)
    assert len(lines) > 30
    for line in lines:
        command, words = main, shlex.split(re.split(r" [|>&]", line)[0], comments=True)
        while isinstance(command, click.Group):
            named = words and (command is main or words[0] in command.commands)
            command = command.get_command(click.Context(command), words.pop(0) if named else "list")
        assert command, line
        flags = {
            flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)
        }
        assert {word.partition("=")[0] for word in words if re.match("--?[a-z]", word)} <= flags, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_page_of_commands_is_current():
    assert command_page.PAGE.read_text() == command_page.text(), "Run python -m tests.support.command_page"


def test_the_manual_names_every_function_and_config_key():
    quoted = {
        word
        for page in PAGES
        for code in re.findall(r"`([^`]+)`", page.read_text().replace("```", "`"))
        for word in re.findall(r"\w+", code)
    }
    kinds = (ReadinessStudy, HarmonizationStudy, HoldoutStudy, DefectsStudy, StandardsStudy)
    models = [Options, Limits, Server, Spec, TableSettings, CorpusConfig, Recipe, AnthropicAgent]
    models += [model for kind in kinds for model in (kind.config_type, kind.setting_type)]
    keys = {field.alias or name for model in models for name, field in model.model_fields.items()}
    assert {*leadline.__all__, *keys} - quoted - {"versions"} == set()  # Leadline sets that one.
