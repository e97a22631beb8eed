"""A random forest as flat arrays."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from diurna.core.arrays import Floats, Ints

Forest = dict[str, NDArray[Any]]
BLOCK_ROWS = 256


def flatten(trees: list[Any]) -> Forest:
    """scikit-learn's trees (`tree_`), laid end to end. Both children of a leaf are the leaf itself."""
    roots = np.cumsum([0] + [tree.node_count for tree in trees])
    children = np.vstack(
        [
            np.where(tree.children_left < 0, np.arange(tree.node_count), [tree.children_left, tree.children_right]).T
            + root
            for tree, root in zip(trees, roots[:-1], strict=True)
        ]
    )
    return {
        "root": roots[:-1].astype(np.uint32),
        "children": children.astype(np.uint32),
        "feature": np.concatenate([tree.feature for tree in trees]).clip(0).astype(np.uint32),
        "threshold": np.concatenate([tree.threshold for tree in trees]),
        # How many windows each node held, so that an export can merge the leaves that describe only a few.
        "rows": np.concatenate([tree.n_node_samples for tree in trees]).astype(np.uint32),
        "value": np.vstack([tree.value[:, 0] for tree in trees]),
    }


def mean_leaf(X: Floats, forest: Forest) -> Floats:
    """The mean, over the trees, of the value in the leaf that each row reaches."""
    root, children, feature = (np.array(forest[name], np.uint32, order="C") for name in ("root", "children", "feature"))
    threshold, value = (np.array(forest[name], np.float64, order="C") for name in ("threshold", "value"))
    # The kernel checks no index, and would follow a loop for ever. The arrays may come from a damaged file.
    nodes = len(value)
    sound = children.shape == (nodes, 2) and feature.shape == threshold.shape == (nodes,)
    if not (sound and max(root.max(), children.max()) < nodes and feature.max() < X.shape[1]):
        raise ValueError("the forest's arrays do not fit each other")
    if (np.arange(nodes) > children.T).any():
        raise ValueError("a tree of the forest has a loop")
    return _sum_leaves(np.array(X, np.float32, order="C"), root, children, feature, threshold, value) / len(root)


@njit(cache=True)
def _sum_leaves(X: Floats, root: Ints, children: Ints, feature: Ints, threshold: Floats, value: Floats) -> Floats:
    total = np.zeros((len(X), value.shape[1]))
    node, walking = np.zeros(BLOCK_ROWS, np.uint32), np.zeros(BLOCK_ROWS, np.uint32)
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
    return total
