# Your own words in the report. Under `questions`, say by id what a disagreement turned out to be.
questions:
  I2: >-
    Through v2026.10.21 the release files the bottle casts of July 2009 under another ship than that cruise's nets,
    so a plain join loses those station visits. The SQL does not correct for it.
limitations:
  - >-
    The questions and their SQL are model-written, from the release's documented schema. They are not a sample of
    what users ask.
  - >-
    The references come from a release. A defect in it shows only where raw trials agree with each other on another
    answer, and a provider's later correction counts against the raw condition.
  - The providers' servers change, and can be down. Raw trials are labelled with a date, not pinned by content.
