"""A gold corpus: packages, and what a correct curator and harmonizer make of them."""
