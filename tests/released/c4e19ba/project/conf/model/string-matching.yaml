# A baseline, not a model: it picks files and columns by the words in their names.
_target_: leadline.builtin.soil.baseline.agents.StringMatching
