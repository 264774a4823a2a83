# A ceiling, not a model: it runs the reference's own code on what the condition mounts.
_target_: leadline.studies.${study.kind}.baselines.Oracle
