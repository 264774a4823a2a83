version: "1"
protocol: generalization
task:
  table: gold/my-study/plots.csv  # synthetic
  label: yield_t_ha
  group: farm
  # The inputs are the other columns of numbers, less any ids. To choose them: inputs: [rain_mm, ph]
  description: Each row is a wheat plot in one season.
# Anyone can rebuild this split. Delete this line for your own table, and Leadline generates a private seed.
public_seed: 1
budgets: [32, 64]
replicates: 6
holdout_points: 60
