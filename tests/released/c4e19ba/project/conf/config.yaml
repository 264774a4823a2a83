# What `leadline run key=value` can set. max_usd, replay and redo come only from the command line.
defaults:
  - params  # params.yaml, which DVC reads too
  - study: null  # null: the first study in params.yaml
  - model: null  # null: the study's own list of models and efforts
  - effort: null
  - condition: null  # null: the study's own list
  - _self_

release: null  # null: the study's current release
repeats: null
cases: ${oc.select:sample.${oc.select:study.kind,none},null}  # such as [R1, A2]
concurrency: 8
tracking: on  # off: leave MLflow alone
sandbox: auto  # auto, bubblewrap, sandbox-runtime or none
shards: 1  # with `-m shards=4 shard=0,1,2,3`, four jobs share each cell
shard: 0

hydra:
  searchpath: ["file://."]
