"""What befell a result's trials that a reader should know of, and that only their records tell."""

from leadline.core.results import Result

REFUSED = ("refusal", "content_filter")
OUT_OF_TOKENS = ("max_tokens", "length", "max_output_tokens")
"""Stop reasons, in each provider's words."""


def incidents(result: Result) -> dict[str, int]:
    transcripts = [record.outcome.transcript for record in result.records if result.complete]
    replies = ([step.details for step in steps if step.kind == "model"] for steps in transcripts)
    last_replies = [each[-1] for each in replies if each]
    same_redo = [
        other.redo == stage.record.redo for stage in result.stages if stage.record for other in stage.others
    ]
    return {
        "unsandboxed": any(record.environment.get("sandbox") == "none" for record in result.records),
        "refusals": any(each.get("stop_reason") in REFUSED or "refusal" in each for each in last_replies),
        "out_of_tokens": any(each.get("stop_reason") in OUT_OF_TOKENS for each in last_replies),
        # Earlier attempts that `redo=` has replaced, and results that another clone also paid for.
        "redone": same_redo.count(False),
        "clashes": same_redo.count(True),
        # The last call was cut at the time limit, before its tokens were counted.
        "cut_off": result.status == "limit"
        and any(step.details.get("unsettled") for steps in transcripts for step in steps),
    }
