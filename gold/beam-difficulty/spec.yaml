version: "1"
protocol: difficulty
task:
  _target_: leadline.builtin.beam.task.BeamTask
# Anyone can rebuild this holdout. Without this line, Leadline generates a private seed.
public_seed: 3
budgets: [64, 256]
replicates: 8
# The published scores were made so. In a specification of your own, leave this line out.
seed_per_repeat: false
holdout_points: 512
boundary_points: 512
shifts:
  narrow_aperture: {aperture_mm: 20}
  wide_aperture: {aperture_mm: 100}
  strong_sextupole: {sextupole_scale: 5}
  low_tunes: {qx_error: -0.3, qy_error: -0.3}
