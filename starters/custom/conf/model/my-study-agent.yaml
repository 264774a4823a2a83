_target_: my_study_agent.Converter
