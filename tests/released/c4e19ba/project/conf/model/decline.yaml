# A baseline, not a model: it declines every question.
_target_: leadline.studies.readiness.baselines.Decline
