# A baseline, not a model: keyword search over the registry, ranked by the weights in this file.
_target_: leadline.builtin.standards.advisor.Advisor
ranking: gold/standards/ranking.yaml
