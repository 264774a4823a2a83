"""Runs the predictor in the working folder on the points from standard input, and prints one JSON object."""

import importlib
import json
import os
import sys
from pathlib import Path

import numpy as np


def main() -> None:
    points = np.array(json.load(sys.stdin), dtype=float)
    reply = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Whatever the predictor prints stays out of the reply.
    sys.path.insert(0, str(Path.cwd()))
    try:
        predictions = np.asarray(importlib.import_module("predictor").predict(points), dtype=float)
        if predictions.shape == (len(points), 1):
            predictions = predictions[:, 0]
        json.dump({"predictions": predictions.tolist()}, reply)
    except BaseException as crash:
        json.dump({"raised": type(crash).__name__}, reply)
    reply.close()
    os._exit(0)  # A thread that the predictor left running cannot hold up the end.


if __name__ == "__main__":
    main()
