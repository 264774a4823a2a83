# An ablation of `learner`: it spends its whole budget on random points.
_target_: leadline.studies.holdout.baselines.KernelLearner
sampling: random
