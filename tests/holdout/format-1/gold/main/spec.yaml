version: 1
protocol: difficulty
task: {_target_: square.Square}
budgets: [32]
replicates: 2
holdout_points: 16
boundary_points: 4
shifts: {higher: {level: 1.4}}
