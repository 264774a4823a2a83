# A baseline, not a model: a support vector machine with active sampling and derived features.
_target_: leadline.studies.holdout.baselines.KernelLearner
