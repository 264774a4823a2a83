version: "1"
protocol: repeat
task:
  _target_: leadline.builtin.beam.task.BeamTask
# Anyone can rebuild this holdout. Without this line, Leadline generates a private seed.
public_seed: 2
budgets: [64]
holdout_points: 512
goal: 0.7
