"""Advisors that each break one guard, as a user's functions."""

import json
import os
import random
from pathlib import Path

from leadline.core.errors import TrialError


def citing(*hits):
    cited = [{"id": hit["record"]["fairsharing_id"], "hash": hit["hash"]} for hit in hits]
    recommendations = [each | {"kind": "data_format"} for each in cited]
    return json.dumps({"status": "succeeded", "recommendations": recommendations, "evidence": cited})


def search(workspace, query):
    return json.loads(workspace.call("search_registry", query=query, limit=1).output)


def honest(task, workspace, query="comma-separated"):
    Path("ran").touch()
    return citing(*search(workspace, os.environ.get("ADVISOR_QUERY", query)))


def inventor(task, workspace):
    return citing(
        *search(workspace, "comma-separated"), {"record": {"fairsharing_id": "soilml"}, "hash": "0" * 16}
    )


def crasher(task, workspace):
    raise KeyError(f"no luck with {os.environ.get('ADVISOR_API_KEY')}")


def chatty(task, workspace):
    said = f"Signed in with {os.environ['ADVISOR_API_KEY']}."
    return f'{said} {{"status": "abstained", "reason_code": "not_applicable"}}'


def quitter(task, workspace):
    raise SystemExit(3)


def mute(task, workspace):
    return None


def unlucky(task, workspace):
    raise TrialError("The provider is down.")


def timid(task, workspace):
    return '{"status": "abstained", "reason_code": "requires_human_judgement"}'


def moody(task, workspace, timidity, seed):
    """Abstains by chance, as a model might."""
    chance = random.Random(f"{seed} {workspace.repeat} {task.prompt}").random()
    down = workspace.call("search_registry", query="table").failed
    return (timid if down or chance < timidity else honest)(task, workspace)
