# The built-in advisor's numbers. After a change, `leadline gate study=standards` names the cases that moved.
limit: 10  # Hits for each search
title_tokens: 6  # Words of the title that join the themes and keywords in a search

weights:  # If a part has nothing to go on, the others share its weight.
  lexical: 0.5  # BM25, as a share of the best hit's
  subject_overlap: 0.3  # The share of themes and keywords that the record's subjects or domains match
  status: 0.2

status_weights:  # A deprecated record is never recommended.
  ready: 1.0
  in_development: 0.7
  uncertain: 0.4

confidence_floor: 0.45  # The lowest score that is recommended
max_per_kind: 3  # For each search
