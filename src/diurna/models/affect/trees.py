"""Decision trees as flat arrays, so that storing and applying them needs no scikit-learn."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from diurna.core.arrays import Array, Floats, Ints, namespace
from diurna.core.kernels import kernel

BLOCK_ROWS = 256


@dataclass(frozen=True, repr=False, eq=False)
class Trees:
    """Trees laid end to end, with a row for each node. Both `children` of a leaf are the leaf itself.

    `rows` counts the training rows that reached each node.
    """

    root: Ints
    children: Ints
    feature: Ints
    threshold: Floats
    value: Floats
    rows: Ints

    @classmethod
    def from_scikit_learn(cls, trees: list[Any]) -> Self:
        roots = np.cumsum([0] + [tree.node_count for tree in trees])[:-1]
        children = [
            np.where(tree.children_left < 0, np.arange(tree.node_count), [tree.children_left, tree.children_right]).T
            + root
            for tree, root in zip(trees, roots, strict=True)
        ]
        return cls(
            roots.astype(np.uint32),
            np.vstack(children).astype(np.uint32),
            np.concatenate([tree.feature for tree in trees]).clip(0).astype(np.uint32),
            np.concatenate([tree.threshold for tree in trees]),
            np.vstack([tree.value[:, 0] for tree in trees]),
            np.concatenate([tree.n_node_samples for tree in trees]).astype(np.uint32),
        )

    def mean_leaf(self, X: Array) -> Array:
        """The mean, over the trees, of the value in the leaf that each row reaches."""
        if namespace(X) is not np:
            return self._mean_leaf_graph(X[0, :])
        root, children, feature = (np.array(a, np.uint32, order="C") for a in (self.root, self.children, self.feature))
        threshold, value = (np.array(a, np.float64, order="C") for a in (self.threshold, self.value))
        # The kernel checks no index, and would follow a loop for ever. The arrays may come from a damaged file.
        nodes = len(value)
        sound = children.shape == (nodes, 2) and feature.shape == threshold.shape == (nodes,)
        if not (sound and max(root.max(), children.max()) < nodes and feature.max() < X.shape[1]):
            raise ValueError("the forest's arrays do not fit each other")
        if (np.arange(nodes) > children.T).any():
            raise ValueError("a tree of the forest has a loop")
        total, places = np.zeros((len(X), value.shape[1])), np.zeros((2, BLOCK_ROWS), np.uint32)
        _sum_leaves(np.array(X, np.float32, order="C"), root, children, feature, threshold, value, places, total)
        return total / len(root)

    def _mean_leaf_graph(self, row: Array) -> Array:
        """All trees take a step at a time, down to the deepest leaf. In NumPy that is far slower than the kernel."""
        xp, reached = namespace(row), self.root
        children, feature = (xp.asarray(indices.astype(np.int32).ravel()) for indices in (self.children, self.feature))
        node, threshold = xp.asarray(self.root.astype(np.int64)), xp.asarray(self.threshold)
        while len(reached := reached[self.children[reached, 0] != reached]):
            goes_right = xp.take(row, xp.astype(xp.take(feature, node), xp.int64)) > xp.take(threshold, node)
            node = xp.astype(xp.take(children, 2 * node + xp.astype(goes_right, xp.int64)), xp.int64)
            reached = self.children[reached].ravel()
        return xp.sum(xp.take(xp.asarray(self.value), node, axis=0), axis=0, keepdims=True) / len(self.root)

    def pruned(self, fewest_rows: int, threshold_step: float) -> Self:
        """Without the branches that few rows took, and with thresholds that are no longer two rows' midpoint."""
        kept: list[int] = []
        children: list[list[int]] = []

        def copy(node: int) -> int:
            while len(wide := [one for one in self.children[node] if self.rows[one] >= fewest_rows]) == 1:
                node = wide[0]
            place = len(kept)
            kept.append(node)
            children.append([place, place])
            if wide and wide[0] != node:
                children[place] = [copy(child) for child in wide]
            return place

        roots = np.array([copy(root) for root in self.root])
        split = np.array(children)[:, 0] != np.arange(len(kept))
        threshold = np.round(self.threshold[kept] / threshold_step) * threshold_step * split
        # A parent's value, beside its children's, would give away the branch that was cut.
        value = self.value[kept] * ~split[:, None]
        return type(self)(roots, np.array(children), self.feature[kept] * split, threshold, value, self.rows[kept])


@kernel()
def _sum_leaves(
    X: Floats, root: Ints, children: Ints, feature: Ints, threshold: Floats, value: Floats, places: Ints, total: Floats
) -> None:
    node, walking = places[0], places[1]
    for start in range(0, len(X), BLOCK_ROWS):
        block = X[start : start + BLOCK_ROWS]
        for tree in range(len(root)):
            for row in range(len(block)):
                node[row], walking[row] = root[tree], row
            # A block's rows go down a tree side by side, so the processor never has to guess a branch.
            count = len(block)
            while count:
                still = 0
                for place in range(count):
                    walker = walking[place]
                    here = node[walker]
                    node[walker] = children[here, np.uint32(block[walker, feature[here]] > threshold[here])]
                    walking[still] = walker
                    still += node[walker] != here
                count = still
            for row in range(len(block)):
                for output in range(value.shape[1]):
                    total[start + row, output] += value[node[row], output]
