# A control: one prompt and one reply, with no skills and no tools.
kind: harmonization
mode: single-call
limits: {turns: 1}
