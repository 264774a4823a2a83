"""The offline agents of a harmonization study."""

from leadline.studies.harmonization.baselines.agents import Oracle, StringMatching

__all__ = ["Oracle", "StringMatching"]
