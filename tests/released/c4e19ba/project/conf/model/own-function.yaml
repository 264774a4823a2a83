_target_: leadline.agents.function.FunctionAgent
config:
  year: 1990
function: agents/asking.py:ask
paid: true
