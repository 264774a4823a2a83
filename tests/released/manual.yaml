# What the manuals of 2768e47 and c4e19ba show. Add to it at each release, and take nothing away.
names: >-
  Agent Case Command Grade Input InputError LeadlineError Result Score Study Trial TrialError Usage Workspace
  accept_gate add_release compare compare_mappings compare_runs compare_tables decide_references doctor
  explain export_archive export_inspect fetch history import_runs init list_references load_results new_study
  plan prepare read_tables review rule run run_gate seal_outputs show update_mlflow write_history write_packet
  write_report agents.anthropic_loop.AnthropicAgent agents.command.CommandAgent agents.function.FunctionAgent
  agents.http_service.ServiceAgent core.errors.TrialError core.execution.Command core.records.Usage
  stats.intervals.mean_interval stats.paired.paired_difference stats.paired.sign_flip_test
  studies.holdout.tasks.Task studies.holdout.tasks.Variable testing.assert_gate
  tracking.inspect.reading.read_eval_log tracking.inspect.reading.read_samples
  tracking.inspect_import.read_eval_log tracking.inspect_import.read_samples

flags:
  init: [--questions, --release, --raw]
  new: []
  doctor: [--json]
  plan: [--multirun, --json]
  prepare: [--json, --restore]
  run: [--multirun, --json]
  results: [--json, --csv]
  report: [--json, --out]
  show: [--json, --full]
  diff mapping: [--schema, --json, --index]
  diff table: [--schema, --json, --key]
  compare: [--json, --markdown]
  explain: [--json]
  history: [--json, --out]
  release add: [--json]
  references decide: [--as, --why, --all, --json]
  references list: [--json]
  tables: [--describe, --croissant, --write, --json]
  review list: [--all, --ask, --json]
  review rule: [--as, --why]
  import: [--json, --questions]
  gate: [--accept, --no-worse, --stochastic, --alpha, --higher, --lower, --tolerance, --baseline, --json]
  export archive: [--out, --held-out, --json]
  export inspect: [--out, --held-out, --json]
  fetch: [--into, --api]
  blind packet: []
  blind seal: []
  ui: [--port]
  stage: []

# The keys of --json, at any depth. The commands run in this order, on the project of 2768e47.
json:
  plan model=scripted tracking=off: >-
    cells condition effort likely_usd limit_usd model release rescored reused run spent_usd study
    unsettled_calls why
  run model=scripted tracking=off: >-
    accuracy cache_read_tokens cache_write_tokens cells check_reasons checks clusters code complete condition
    correct cost_usd effort errors factors few_calls format gold hashes high input_tokens kind limits low
    missing model n output_tokens raw release role scores spec_hash study valid value
  results model=scripted tracking=off: >-
    answer case condition correct cost_usd declined effort few_calls model reference repeat seconds status
    study trial unreadable
  compare model=scripted model=own-class: >-
    after before cells clusters condition correct effort errors few_calls format gold hashes high inputs low
    model n name p raw release role scores study value warnings
  gate --accept model=decline condition=closed cases=null: baseline commit_message
  gate model=decline condition=closed cases=null release=v1: >-
    after baseline_revision before cells compared inputs left_out name passed stochastic study
  gate --stochastic model=decline condition=closed cases=null: >-
    after baseline_revision before cases cell cells compared left_out p passed score stochastic study tests
  doctor study=climate model=scripted tracking=off: detail state subject
  prepare study=beam: >-
    definition folder points protocol record scorings seed seed_sha256 sets sha256 spec_hash study valid
    version
  export archive --out archive model=scripted tracking=off: path trials
  import answers.csv study=climate tracking=off: >-
    accuracy cache_read_tokens cache_write_tokens cells check_reasons checks clusters code complete condition
    correct cost_usd effort errors factors few_calls format gold hashes high input_tokens kind limits low
    missing model n output_tokens raw release role scores spec_hash study valid value
  diff table gold.csv mine.csv --key site: >-
    after_repair candidate candidate_rows cell_agreement column depth details diagnoses equal gold gold_rows
    key kind matched_rows overall_cell_agreement row_f1 row_precision row_recall rows site subscores table
    unequal_rows version
  diff mapping mapping.json mapping.json: >-
    categories data_payload_files dataset_identifier doi equal exact index problems same_decision semantic
    top_level version
  show TRIAL: >-
    agent answer anthropic arguments at cache_read_tokens cache_write_tokens case condition correct cost_usd
    data details effort environment error failed few_calls file_mb files folder grade id input input_tokens
    key keyed kind labels leadline limits max_tokens memory_mb model mounts network outcome output
    output_characters output_tokens price priced prompt protocol python reason reference release repeat result
    sandbox scores seconds stage started status study system text tool tool_calls transcript trial turns usage
    usd value version workspace_mb
