gold/my-study/plots.csv: your table of measurements
gold/my-study/spec.yaml: its label, its group column and the budgets. Raise `version` with any change
conf/study/my-study.yaml: the models and conditions
