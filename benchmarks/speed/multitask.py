"""The l2,1 fit at the paper's size, beside MALSAR's algorithm as a plain loop over tasks. The data is simulated."""

from pathlib import Path

import numpy as np

from benchmarks.harness import best_seconds, main, side_by_side
from diurna.models.multitask import MultiTaskL21

TASKS, DAYS, FEATURES_PER_DAY, DAYS_BACK = 239, 6391, 48, 7
L21, L2 = 0.1, 0.15


def paper_sized_data(seed=0):
    """Bounded features with a personal level, as an LSTM gives them, and ratings from 0 to 100."""
    rng = np.random.default_rng(seed)
    counts = 8 + rng.multinomial(DAYS - 8 * TASKS, rng.dirichlet(np.full(TASKS, 3)))
    shared = rng.normal(size=FEATURES_PER_DAY * DAYS_BACK) * (rng.random(FEATURES_PER_DAY * DAYS_BACK) < 0.1)
    inputs, ratings = [], []
    for count in counts:
        days = np.tanh(0.4 * rng.normal(size=FEATURES_PER_DAY) + 0.4 * rng.normal(size=(count + 6, FEATURES_PER_DAY)))
        inputs.append(np.hstack([days[back : back + count] for back in range(DAYS_BACK)]))
        ratings.append(np.clip(rng.normal(55, 15) + 4 * inputs[-1] @ shared + rng.normal(0, 15, count), 0, 100))
    return inputs, ratings


def smooth_part(inputs, ratings, weights):
    loss = sum(0.5 * np.sum((y - x @ w) ** 2) for x, y, w in zip(inputs, ratings, weights, strict=True))
    return loss + L2 * np.sum(weights**2)


def objective(inputs, ratings, weights):
    return smooth_part(inputs, ratings, weights) + L21 * np.linalg.norm(weights, axis=0).sum()


def accelerated_proximal_gradient(inputs, ratings, target=None):
    """With backtracking, down to `target`, or else by MALSAR's default: until a step changes the objective by 1e-4."""
    weights = earlier = np.zeros((len(inputs), inputs[0].shape[1]))
    momentum, earlier_momentum, curvature, values = 1.0, 0.0, 1.0, []
    for _ in range(20_000 if target else 1000):
        point = weights + (earlier_momentum - 1) / momentum * (weights - earlier)
        gradient = np.array([x.T @ (x @ w - y) for x, y, w in zip(inputs, ratings, point, strict=True)])
        gradient += 2 * L2 * point
        at_point = smooth_part(inputs, ratings, point)
        while True:
            moved = point - gradient / curvature
            moved *= np.maximum(0, 1 - L21 / curvature / np.linalg.norm(moved, axis=0))
            step, value = moved - point, smooth_part(inputs, ratings, moved)
            if value <= at_point + np.sum(step * gradient) + curvature / 2 * np.sum(step**2):
                break
            curvature *= 2
        earlier, weights = weights, moved
        values.append(value + L21 * np.linalg.norm(weights, axis=0).sum())
        stalled = len(values) > 2 and abs(values[-1] - values[-2]) <= 1e-4 * values[-2]
        if values[-1] <= target if target else stalled:
            break
        earlier_momentum, momentum = momentum, (1 + np.sqrt(1 + 4 * momentum**2)) / 2
    return weights


def measure(data: Path | None = None) -> dict:
    inputs, ratings = paper_sized_data()
    stacked = np.vstack(inputs), np.concatenate(ratings), np.repeat(np.arange(TASKS), list(map(len, ratings)))
    best = objective(inputs, ratings, MultiTaskL21(L21, L2).fit(*stacked).coef_)
    reached = objective(inputs, ratings, accelerated_proximal_gradient(inputs, ratings, 1.001 * best))
    assert best <= reached <= 1.001 * best, "both must reach the same objective"
    times = side_by_side(
        lambda: MultiTaskL21(L21, L2).fit(*stacked),
        lambda: accelerated_proximal_gradient(inputs, ratings, 1.001 * best),
    )
    # Left to its default rule, the peer stops sooner and well short of the optimum.
    return times | {
        "objective": best,
        "peer_default_stop_s": best_seconds(lambda: accelerated_proximal_gradient(inputs, ratings)),
        "peer_default_stop_objective": objective(inputs, ratings, accelerated_proximal_gradient(inputs, ratings)),
    }


if __name__ == "__main__":
    main(measure)
