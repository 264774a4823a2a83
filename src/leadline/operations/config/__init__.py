"""From overrides and `conf/` to validated objects. Hydra composes, and pydantic validates."""
