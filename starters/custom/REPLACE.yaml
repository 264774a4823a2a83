my_study_study.py: your cases, and how to grade an answer
my_study_agent.py: your agent, or name a model in the study's file
conf/study/my-study.yaml: the models and conditions
