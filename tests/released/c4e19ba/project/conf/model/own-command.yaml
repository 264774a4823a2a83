_target_: leadline.agents.command.CommandAgent
command:
- sh
- agents/guess.sh
source:
- agents/guess.sh
