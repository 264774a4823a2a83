# A baseline, not a model: it matches the question's words to the names of columns and files.
_target_: leadline.studies.readiness.baselines.Keyword
