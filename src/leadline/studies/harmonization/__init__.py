"""The harmonization study: a curator and a harmonizer, scored by what their code produces."""
