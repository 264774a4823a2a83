# An ablation of `learner`: it fits the inputs alone, with no derived features.
_target_: leadline.studies.holdout.baselines.KernelLearner
derived_features: false
