# `dvc repro` runs every study in params.yaml. Paid trials live in .leadline/store, which DVC never touches,
# so a stage that runs again buys nothing twice. To let it spend: LEADLINE_MAX_USD=5 dvc repro
stages:
  # Listed first, as DVC then takes one study from its data to its report before it starts the next.
  report:
    foreach: ${studies}
    do:
      cmd: leadline stage report ${key}
      deps: [conf, "gold/${key}", "data/scores/${key}.json", "data/transcripts/${key}", data/code.sha256]
      outs: ["reports/${key}"]
      plots: ["plots/${key}/headline.png"]

  code:
    desc: Hash the installed Leadline, which lies outside the project.
    cmd: leadline stage code
    always_changed: true
    outs:
      - data/code.sha256:
          cache: false

  pin:
    foreach: ${studies}
    do:
      desc: Copy and hash the study's data, which may lie outside the project.
      cmd: leadline stage pin ${key}
      always_changed: true
      outs:
        - data/pinned/${key}:
            persist: true

  plan:
    foreach: ${studies}
    do:
      desc: Check the gold, and list the key of every trial.
      cmd: leadline stage plan ${key}
      deps: [conf, "gold/${key}", "data/pinned/${key}", data/code.sha256]
      params: ["studies.${key}"]
      outs: ["data/plans/${key}.json"]

  run:
    foreach: ${studies}
    do:
      desc: Run the trials that are missing, and pack each cell into one file.
      cmd: leadline stage run ${key}
      deps: ["data/plans/${key}.json"]
      outs: ["data/transcripts/${key}"]

  score:
    foreach: ${studies}
    do:
      cmd: leadline stage score ${key}
      deps: [conf, "gold/${key}", "data/pinned/${key}", "data/transcripts/${key}", data/code.sha256]
      params: ["studies.${key}"]
      outs:
        - data/scores/${key}.json:  # In git, so that any clone can compare two revisions.
            cache: false
      metrics:
        - metrics/${key}.json:
            cache: false
      plots:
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

  export:
    desc: Bring MLflow up to date. DVC cannot see its database, so this always runs, and adds only what is new.
    cmd: leadline stage export
    always_changed: true
    deps: [metrics, plots]
