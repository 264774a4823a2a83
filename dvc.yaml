# `dvc repro` runs every study in params.yaml. Paid trials live in .leadline/store, which DVC never touches,
# so a stage that runs again buys nothing twice. To let it spend: LEADLINE_MAX_USD=5 dvc repro
stages:
  plan:
    desc: Copy and hash what DVC cannot watch (data, agents, Leadline), check the gold, and list every trial's key.
    cmd: leadline stage plan
    always_changed: true
    outs:
      - data/code.sha256:
          cache: false
      - data/pinned:
          persist: true
      - data/plans

  # Listed before `run`, as DVC then takes one study to its report before it starts the next.
  report:
    foreach: ${studies}
    do:
      desc: Score the trials, write the report, and log both in MLflow.
      cmd: leadline stage report ${key}
      deps: [conf, "gold/${key}", "data/pinned/${key}", "data/transcripts/${key}", data/code.sha256]
      params: ["studies.${key}"]
      outs:
        - reports/${key}
        - data/scores/${key}.json:  # In git, so that any clone can compare two revisions.
            cache: false
      metrics:
        - metrics/${key}.json:
            cache: false
      plots:
        - plots/${key}/headline.png
        - plots/${key}/cells.csv:
            cache: false
            template: bar_horizontal
            x: score
            y: cell
        - plots/${key}/cases.csv:
            cache: false
            template: bar_horizontal
            x: score
            y: case
        - plots/${key}/history.csv:
            cache: false
            template: conf/history-plot.json
            x: version
            y: score

  run:
    foreach: ${studies}
    do:
      desc: Run the trials that are missing, and pack each cell into one file.
      cmd: leadline stage run ${key}
      deps: ["data/plans/${key}.json"]
      outs: ["data/transcripts/${key}"]

  check:
    desc: Fail if a study's result is invalid or incomplete.
    cmd: leadline stage check
    deps: [metrics]
    params: [studies]
