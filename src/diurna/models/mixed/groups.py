"""Sums and products over each person's rows, with no loop over people."""

import numpy as np
from scipy.sparse import csr_array

from diurna.core.arrays import Floats, Ints


class Groups:
    """Runs of rows that share a label. `index` is each row's run, counted from 0."""

    def __init__(self, labels: Ints) -> None:
        is_first = np.diff(labels, prepend=labels[0] - 1) != 0
        self.starts, self.index = np.flatnonzero(is_first), np.cumsum(is_first) - 1
        self.sizes = np.diff(self.starts, append=len(labels))

    def __len__(self) -> int:
        return len(self.starts)

    def sums(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.starts)

    def means(self, values: Floats) -> Floats:
        """Of the values that are not NaN, and 0 for a group with none."""
        known = ~np.isnan(values)
        return np.asarray(self.sums(np.where(known, values, 0)) / np.maximum(self.sums(known.astype(float)), 1))

    def centred(self, values: Floats) -> Floats:
        return np.asarray(values - self.means(values)[self.index])

    def cross(self, left: Floats, right: Floats) -> Floats:
        """`left.T @ right` within each group: (group, left's columns, right's columns)."""
        return np.asarray(self.blocks(left).T @ right).reshape(len(self), left.shape[1], right.shape[1])

    def expand(self, left: Floats, coefficients: Floats) -> Floats:
        """Each row of `left` times its own group's matrix of `coefficients`."""
        return np.asarray(self.blocks(left) @ coefficients.reshape(len(self) * left.shape[1], -1))

    def blocks(self, values: Floats) -> csr_array:
        rows, width = values.shape
        columns = self.index[:, None] * width + np.arange(width)
        entries = (values.ravel(), columns.ravel(), np.arange(rows + 1) * width)
        return csr_array(entries, shape=(rows, len(self) * width))
