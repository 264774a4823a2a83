"""An array that arrives in batches, and whose length is not known until the last."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


class GrowingArray:
    """While it repeats one value it takes no memory, and many columns of a harmonized table do no more."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._dtype = np.dtype(dtype)
        # A bytearray grows in place, where joining batches would hold the array twice.
        self._content = bytearray()
        self._repeats = 0

    def extend(self, batch: NDArray[Any]) -> None:
        if not self._content and len(batch):
            self._content, self._repeats, batch = bytearray(batch[:1].data), 1, batch[1:]
        # In bytes, NaN equals itself.
        if self._repeats and batch.tobytes() == self._content * len(batch):
            self._repeats += len(batch)
            return
        if self._repeats:
            self._content *= self._repeats
            self._repeats = 0
        self._content += batch.data

    def finished(self) -> NDArray[Any]:
        content = np.frombuffer(self._content, self._dtype)
        return np.broadcast_to(content[0], self._repeats) if self._repeats else content
