"""The offline reasoner's predictor: a sum of Gaussian kernels, with its weights in model/kernels.json."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

MODEL_FILE = "model/kernels.json"


def features(unit: NDArray[Any], derived: list[Any]) -> NDArray[Any]:
    """The inputs, then a column for each of `derived`, such as ["hypot", 3, 4]."""
    extra = [getattr(np, operation)(unit[:, first], unit[:, second]) for operation, first, second in derived]
    return np.column_stack([unit, *extra])


def kernel_sum(model: dict[str, Any], unit: NDArray[Any]) -> NDArray[Any]:
    scaled = features(unit, model["derived"]) / model["scale"]
    total = np.full(len(unit), float(model["intercept"]))
    for centre, weight in zip(model["centres"], model["weights"], strict=True):
        total += weight * np.exp(-model["gamma"] * ((scaled - centre) ** 2).sum(axis=1))
    return total


def predict(points: NDArray[Any]) -> NDArray[Any]:
    model = json.loads(Path(MODEL_FILE).read_text(encoding="utf-8"))
    low, high = np.array(model["low"]), np.array(model["high"])
    total = kernel_sum(model, (points - low) / (high - low))
    return total > 0 if model["kind"] == "classification" else total
