budgets:
- 32
- 64
- 128
- 256
holdout_points: 64
protocol: generalization
task:
  _target_: leadline.studies.holdout.beam.BeamTask
version: '1'
