import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from diurna.signals.running_ranks import running_ranks


@given(st.lists(st.integers(1, 400), min_size=1, max_size=5), st.sampled_from([3, 11, 91]), st.integers(2, 1000))
def test_equals_sorting_every_window(sizes, width, distinct):
    rng = np.random.default_rng(distinct)
    parts = [rng.integers(0, distinct, size).astype(np.float32) for size in sizes]
    mirrored = [np.pad(part, width // 2, mode="reflect") for part in parts]
    ranked = np.sort(np.vstack([np.lib.stride_tricks.sliding_window_view(part, width) for part in mirrored]))
    ranks = [0, width // 2, width - 1]
    found = running_ranks(np.concatenate(parts), np.cumsum(sizes) - sizes, width, ranks)
    np.testing.assert_array_equal(found, ranked[:, ranks].T)
