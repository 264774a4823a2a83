"""Fetches packages from ESS-DIVE."""

from pathlib import Path

ESS_DIVE = "https://api.ess-dive.lbl.gov"


def fetch(*packages: str, into: Path | str, api: str = ESS_DIVE) -> list[str]:
    """Fetch packages by DOI or identifier into a study's `corpus.raw`, and return their identifiers.

    Raises:
        InputError: A package is unknown, or its files do not have their listed hashes.
    """
    from leadline.studies.harmonization.corpus.packages import find_package

    return [find_package(name, Path(into), api).identifier for name in packages]
