import json
from dataclasses import dataclass
from pathlib import Path

import pandas as pd


@dataclass
class Result:
    harmonized: pd.DataFrame


@dataclass
class Context:
    mapping: list
    base_dir: Path

    @classmethod
    def load(cls, mapping_path, base_dir):
        return cls(json.loads(mapping_path.read_text()), base_dir)

    def payload(self, index):
        entry = self.mapping[index]
        return pd.read_csv(self.base_dir / entry["dataset_identifier"] / entry["data_payload_files"][0])
