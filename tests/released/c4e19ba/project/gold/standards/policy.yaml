# An agent runs only if it is listed here, by the name that `model=` gives it, with its class of action.
agents:
  scripted: advise
  scripted-openai: advise
  advisor: advise
  oracle: advise
  haiku-5-5: advise
  sonnet-5-5: advise
  opus-5-5: advise
  claude-code: advise
  codex: advise

# An agent of one of these classes is not run. Its cases end as referred.
actions_requiring_approval: [deposit, edit_metadata]
