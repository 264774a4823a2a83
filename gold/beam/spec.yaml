version: "1"
protocol: generalization
task:
  _target_: leadline.builtin.beam.task.BeamTask
# Anyone can rebuild this holdout. Without this line, Leadline generates a private seed.
public_seed: 1
budgets: [32, 64, 128]
replicates: 4
# The published scores were made so. In a specification of your own, leave this line out.
seed_per_repeat: false
holdout_points: 512
