gold/my-study/schema.yaml: your target table, and what a curator is asked
inputs/my-study/: a folder for each raw package
gold/my-study/mapping.json: an entry for each package. With no change-mappings, list them as corpus.packages
gold/my-study/code/: your gold code. Finished tables will do, as corpus.tables
gold/my-study/bundles/: what a right curator says of each package. They are optional
gold/my-study/weights.yaml: the weights of your fields, and the pass marks
skills/my-skill-curator/: your curator's instructions
skills/my-skill-harmonizer/: your harmonizer's instructions
