"""A scripted model drafts questions on synthetic data, and answers them from their wording."""

import json
import random
import re

import pytest

import leadline
from leadline.core.errors import InputError
from leadline.operations.config.request import Request
from leadline.operations.readiness import readiness_study
from leadline.studies.readiness import references
from leadline.studies.readiness.drafting.by_model import read_reply
from leadline.studies.readiness.drafting.sandboxed import sandboxed_queries
from leadline.studies.readiness.drafts import DraftsFile
from leadline.studies.readiness.questions import Question
from leadline.studies.readiness.shapes import shape_of
from tests.support.scripted import ScriptedServer, http_error, use
from tests.support.small_study import ReadinessLab, question

TOTAL = {"text": "How many eggs in all?", "kind": "number", "sql": "select sum(eggs) from tows"}
VAGUE = {"text": "How many eggs has a usual tow?", "kind": "number", "sql": "select avg(eggs) from tows"}
NOSY = {"text": "How long is a file?", "kind": "number", "sql": "select size from read_text('params.yaml')"}
PARTS = {"parts": {"site": {"kind": "text"}, "eggs": {"kind": "number"}}, "kind": "parts", "tol": None}


def is_drafting(request):
    return "would you ask" in request.prompt


def only_gold(run):
    def checked(database, query, **options):
        assert query not in [each["sql"] for each in (TOTAL, VAGUE, NOSY)], "It ran outside the sandbox."
        return run(database, query, **options)

    return checked


def reply(request):
    if not is_drafting(request):
        return f"FINAL ANSWER: {150 if TOTAL['text'] in request.prompt else 50}"
    if not request.turn:
        return use("sql", query="SHOW TABLES")
    assert "tows" in request.tool_results[0]
    return "\n".join(["Here:", *map(json.dumps, (TOTAL, VAGUE, NOSY)), '{"text": "Cut sho'])


def test_a_reply_gives_every_whole_question_whatever_lies_around_it():
    chance = random.Random(0)
    junk = [
        "```json",
        "[",
        "],",
        '{"questions": [',
        '{"text": 3,,}',
        "So {x}.",
        '{"kind": "odd", "sql": "1"}',
    ]
    entries = [TOTAL, VAGUE | {"tol": {"abs": 0.5}}, NOSY | PARTS]
    for _ in range(50):
        pieces = [json.dumps(each, indent=chance.choice([None, 2])) for each in entries]
        pieces += chance.sample(junk, 3)
        chance.shuffle(pieces)
        questions, _ = read_reply("\n".join(pieces), "m")
        assert {each.text for each in questions} == {each["text"] for each in entries}


def test_a_model_has_no_say_in_a_drafts_origin_or_standing():
    given = TOTAL | {"origin": "author", "held_out": True, "python": "x.py", "answer": "3"}
    [read], problems = read_reply(json.dumps(given), "m")
    assert (read.held_out, read.python, read.answer, problems) == (False, None, None, [])
    assert read.origin == "model:m"
    assert read_reply("I could not.", "m") == ([], ["it holds no question"])


@pytest.mark.slow
def test_the_sandbox_gives_what_the_gold_would(tmp_path):
    study = readiness_study(ReadinessLab(tmp_path).project, Request())
    keys = [
        {"sql": "select avg(eggs) / 7 from tows; -- done"},
        {"sql": "select eggs from tows order by 1"},
        {"sql": "select eggs from tows where false"},
        {"sql": "select null"},
        {"sql": "select eggs, station from tows order by 1 limit 1"},
        {"sql": "select eggs from tows order by eggs > 0 limit 1"},
        {"sql": "select year(current_date) + 0 * count(*) from tows"},
        {"sql": "select 'Å, \"b\"' || chr(10)", "kind": "text"},
        {"sql": "select station from tows order by eggs desc", "kind": "list", "ordered": True},
        {"sql": "select list(eggs order by eggs) from tows", "kind": "list"},
        {"sql": "select max(station) as site, sum(eggs) as eggs from tows", **PARTS},
    ]
    asked = [Question.model_validate(question(1, **each)) for each in keys]
    with sandboxed_queries(study) as queries:
        assert [queries.result(each.sql, shape_of(each)) for each in asked] == study.key.results(asked, "v2")
        assert queries.result("drop table tows", shape_of(asked[0])).problem


@pytest.mark.slow
def test_drafts_are_paid_for_once_and_flagged_ones_are_kept(tmp_path, monkeypatch):
    lab = ReadinessLab(tmp_path)
    lab.write("gold/main/questions.yml", "questions: []\n")
    in_process = references.query_result
    monkeypatch.setattr(references, "query_result", only_gold(in_process))

    def draft(cap, **options):
        return leadline.draft_questions("model=sonnet-5-5", count=4, project=tmp_path, max_usd=cap, **options)

    with ScriptedServer(
        lambda request: reply(request) if is_drafting(request) else http_error(500)
    ) as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        with pytest.raises(InputError, match="1 trial would cost money"):
            draft(0)
        assert (draft(1e-6).by_model.missing, server.requests) == (1, [])
        cut_off = draft(5)
        assert [each.flags[0].split()[0] for each in cut_off.drafts] == ["unchecked:", "unchecked:", "the"]
        key = re.search(r"show (\w+)`: entry 4", cut_off.by_model.unread[0])[1]
        assert "Cut sho" in lab.shell.leadline("show", key).output

        server.script, server.requests = reply, []
        assert draft(5).by_model.missing == 0
        assert len(server.requests) == 2 and not any("select" in str(each.body) for each in server.requests)
        assert draft(0).drafts == [] and len(server.requests) == 2
    waiting = {each.text: each for each in DraftsFile(lab.project, "main").read()}
    total, vague, nosy = (waiting[each["text"]] for each in (TOTAL, VAGUE, NOSY))
    assert (total.reference, total.flags, total.origin) == ("150", (), "model:sonnet-5-5")
    assert re.fullmatch("ambiguous: .* gave 50", vague.flags[0]) and "Permission" in nosy.flags[0]

    monkeypatch.setattr(references, "query_result", in_process)
    assert leadline.accept_questions(project=tmp_path).accepted == [total.id]
    assert lab.plan().reused == 0  # The trial that vouched for the draft is no result of the study.
