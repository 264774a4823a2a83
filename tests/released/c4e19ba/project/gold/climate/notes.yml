# Your own words in the report. Under `questions`, say by id what a disagreement turned out to be.
questions: {}
limitations:
  - The questions and their SQL are model-written. Separate pandas code recomputes each reference from the providers' files.
  - These records are famous, so a model may know some answers without any data.
