inputs/my-study/v1/: a release, as a folder of your tables
gold/my-study/questions.yml: your questions, each with its SQL
gold/my-study/references.yml: delete it when you replace the release
conf/study/my-study.yaml: the releases, models and conditions
