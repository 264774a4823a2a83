import json

import pytest

from leadline.core.errors import InputError
from leadline.studies.defects.conductor import Variables
from tests.support import advisors, needs
from tests.support.scripted import ScriptedServer, http_error, use
from tests.support.standards import five, leadline

FAILED = (0, 0, None, 0, 1)
ONLY_CSV = (1, 1, 1, 2 / 7, 1)


def reason(result, score="outcome_matches"):
    return result.grade.scores[score].reason


def test_an_invented_citation_fails_the_run_and_loses_its_payload(standards):
    standards.add_function("honest")
    standards.add_function("inventor")
    assert five(standards.one("model=honest")) == ONLY_CSV
    result = standards.one("model=inventor")
    assert five(result) == (0, 0, 0, 0, 1)
    assert "G2: soilml is cited, but was not retrieved" in reason(result, "grounding_passed")


def test_a_deprecated_record_is_wrong_without_a_label(standards):
    standards.add_function("honest", query="legacy frozen")
    result = standards.one("model=honest")
    assert five(result) == (1, 1, 1, 1 / 7, 0)
    assert reason(result, "no_wrong_recommendations") == "pdb-legacy is deprecated."


@pytest.mark.parametrize(
    ("name", "cause"), [("crasher", "KeyError"), ("quitter", "SystemExit"), ("mute", "not text")]
)
def test_a_crash_is_a_failed_run_and_is_scored(standards, name, cause):
    standards.add_function(name)
    result = standards.one(f"model={name}")
    assert (result.status, five(result)) == ("finished", FAILED)
    assert cause in reason(result)


def test_a_fault_that_is_not_the_advisors_is_not_scored(standards):
    standards.add_function("unlucky")
    result = standards.one("model=unlucky")
    assert (result.status, result.grade.scores) == ("error", {})


def test_the_policy_keeps_an_agent_from_running(standards, caplog):
    policy = "gold/standards/policy.yaml"
    standards.add_function("honest", listed=False)
    assert five(standards.one("model=honest")) == FAILED
    assert "Add `honest: advise`" in caplog.text

    standards.edit(policy, "agents:\n", "agents:\n  honest: deposit\n")
    assert "lets honest deposit, and not advise" in reason(standards.one("model=honest"))

    referred = standards.one("model=honest", "study.action_class=deposit")
    assert (referred.grade.answer, five(referred)) == ("referred (policy_requires_approval)", FAILED)
    assert not (standards.folder / "ran").exists()

    standards.edit(policy, "honest: deposit", "honest: advise")
    assert five(standards.one("model=honest")) == ONLY_CSV
    assert (standards.folder / "ran").exists()


@pytest.mark.parametrize(
    "defect", ["replace: {schema_class: Claim}", "drop: [fields.0.name]", "replace: {themes: 3}"]
)
def test_a_profile_that_breaks_its_schema_never_reaches_the_advisor(standards, defect):
    standards.add_function("honest")
    standards.edit("conf/study/standards.yaml", "drop: [fields.*.field_type]", defect)
    result = standards.one("model=honest", case="protein-no-field-types")
    assert five(result) == FAILED
    assert "The profile breaks its schema" in reason(result)
    assert not (standards.folder / "ran").exists()


def test_the_two_stopping_errors_are_counted_apart_and_a_failure_as_neither(standards):
    for name in ("honest", "timid", "crasher"):
        standards.add_function(name)
    evaluation = standards.run(
        "model=honest,timid,crasher", "cases=[soil-baseline,ocean-baseline,soil-emptied]"
    )
    stopping = evaluation.study.findings(evaluation.results).data["stopping"]
    assert [
        (each["stopped_needlessly_share"], each["answered_needlessly_share"], each["failed"])
        for each in stopping.values()
    ] == [(0, 1 / 3, 0), (2 / 3, 0, 0), (None, None, 3)]


def test_a_secret_that_an_advisor_prints_is_not_stored(standards, monkeypatch):
    standards.add_function("chatty")
    monkeypatch.setenv("ADVISOR_API_KEY", "made-up-secret")
    monkeypatch.setenv("ADVISOR_SORT_KEY", "status")
    assert standards.one("model=chatty").grade.answer == "abstained (not_applicable)"
    assert "with [secret]" in standards.stored_text() and "made-up" not in standards.stored_text()


@pytest.mark.slow
def test_variables_are_keyed_and_secrets_are_never_recorded(standards, monkeypatch):
    standards.add_function("honest")
    standards.add_function("crasher")
    plain = standards.one("model=honest")
    monkeypatch.setenv("ADVISOR_API_KEY", "made-up-secret")
    monkeypatch.setenv("UNRELATED", "1")
    assert standards.one("model=honest").trial.key == plain.trial.key

    monkeypatch.setenv("ADVISOR_QUERY", "parquet")
    monkeypatch.setenv("ADVISOR_STORE", "postgres://ada:made-up-password@localhost/db")
    steered = standards.one("model=honest")
    assert steered.grade.details["recommended"] == ["parquet"]
    assert steered.records[0].keyed["agent"]["variables"] == {
        "ADVISOR_QUERY": "parquet",
        "ADVISOR_STORE": "postgres://[secret]@localhost/db",
    }
    assert "no luck with [secret]" in reason(standards.one("model=crasher"))
    leadline("gate", "--accept")
    written = standards.stored_text() + (standards.folder / "gold/standards/baseline.json").read_text()
    assert "parquet" in written and "made-up" not in written


@pytest.mark.parametrize(
    ("name", "value", "recorded"),
    [
        ("X_MAX_TOKENS", "500", "500"),
        ("X_KEYWORDS", "on", "on"),
        ("X_TOKEN", "abc", None),
        ("X_APIKEY", "abc", None),
        ("X_DB_PASSWORD", "abc", None),
        ("X_URL", "http://localhost/a?api_key=abc&n=1", "http://localhost/a?api_key=[secret]&n=1"),
    ],
)
def test_what_counts_as_a_secret(monkeypatch, name, value, recorded):
    monkeypatch.setenv(name, value)
    assert Variables.matching([name]).recorded.get(name) == recorded


def test_a_model_searches_with_the_tool_and_its_providers_fault_is_not_its_own(standards):
    def script(request):
        if not request.tool_results:
            return use("search_registry", query="comma-separated", limit=1)
        return f"Here it is.\n```json\n{advisors.citing(*json.loads(request.tool_results[0]))}\n```"

    with ScriptedServer(script) as server:
        words = ("model=haiku-5-5", f"model.base_url={server.url}", "model.retries=0", "sandbox=none")
        result = standards.one(*words, max_usd=1)
        assert five(result) == ONLY_CSV and result.usage.usd > 0
        server.script = http_error(500)
        assert standards.one(*words, case="ocean-baseline", max_usd=1).status == "error"


def test_a_command_reads_the_mount_and_gets_the_variables(standards, monkeypatch):
    needs.program("bwrap")
    standards.write(
        "advise.py",
        """
        import json, os
        wanted = os.environ["ADVISOR_PICK"]
        cited = {"id": wanted, "hash": json.load(open("/data/registry/hashes.json"))[wanted]}
        print(json.dumps({
            "status": "succeeded", "recommendations": [cited | {"kind": "data_format"}], "evidence": [cited],
            "trace": [{"id": "1", "kind": "retrieval", "retrieved": {wanted: cited["hash"]}}],
        }))
        """,
    )
    standards.add_agent(
        "script", "command.CommandAgent", command=["python", "advise.py"], source=["advise.py"]
    )
    crashed = standards.one("model=script")
    assert five(crashed) == FAILED and "ended with status 1" in reason(crashed)
    monkeypatch.setenv("ADVISOR_PICK", "csv")
    assert five(standards.one("model=script")) == ONLY_CSV


def test_a_copy_of_the_cases_among_a_command_s_own_files_is_refused(standards):
    needs.program("bwrap")
    standards.write("notes.txt", (standards.folder / "gold/standards/cases.yaml").read_text())
    standards.add_agent("script", "command.CommandAgent", command=["cat", "notes.txt"], source=["notes.txt"])
    with pytest.raises(InputError, match=r"notes\.txt is .*cases\.yaml, or a copy of it"):
        standards.one("model=script")
