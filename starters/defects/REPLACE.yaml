gold/my-study/bases/: sound tables or JSON documents of your own
gold/my-study/cases.yaml: each base and defect, with what the checker should say
conf/study/my-study.yaml: the prompt, the defects, the models and conditions
my_study_checker.py: your checker, or name a model in the study's file
