import cvxpy as cp
import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

from diurna.models.multitask import MultiTaskL21, multitask_path


def objective(model, X, y, tasks):
    loss = 0.5 * np.sum((y - model.predict(X, tasks)) ** 2)
    return loss + model.l2 * np.sum(model.coef_**2) + model.l21 * np.linalg.norm(model.coef_, axis=0).sum()


def uneven_tasks(features=12, sizes=(1, 4, 13, 14, 60)):
    """Some tasks have fewer rows than features and some many more. Only three features matter."""
    rng = np.random.default_rng(1)
    tasks = rng.permutation(np.repeat(np.arange(5), sizes))
    X = rng.normal(size=(len(tasks), features))
    return X, 5 + (X[:, :3] * rng.normal(2, 1, (5, 3))[tasks]).sum(axis=1) + rng.normal(size=len(tasks)), tasks


def test_published_vector():
    X = [[1, 0, 1], [0, 1, 1], [1, 1, 0], [2, 0, 1], [1, 2, 0], [0, 1, 1], [1, 0, 1]]
    y, tasks = np.array([1, 0, 1, 2, 2, 0, 2]), list("aaaabbb")
    model = MultiTaskL21(0.1, 0.15).fit(X, y, tasks)
    assert objective(model, X, y, tasks) == pytest.approx(0.812506, abs=1e-6)
    expected = [[0.914266, 0.008408, 0.060211], [1.538553, 0.135674, 0.104012]]
    np.testing.assert_allclose(model.coef_, expected, atol=2e-5)


@pytest.mark.parametrize(("l21", "l2"), [(0.1, 0.15), (0, 1), (3, 0), (25, 0.15), (1e4, 0.1)])
@pytest.mark.parametrize("intercept", [False, True])
def test_agrees_with_a_conic_solver(l21, l2, intercept):
    X, y, tasks = uneven_tasks()
    weights, offsets = cp.Variable((5, X.shape[1])), cp.Variable(5)
    fitted = cp.sum(cp.multiply(X, weights[tasks]), axis=1) + (y.mean() + offsets[tasks] if intercept else 0)
    penalty = l2 * cp.sum_squares(weights) + l21 * cp.sum(cp.norm(weights, axis=0)) + cp.sum_squares(offsets) / 2
    cp.Problem(cp.Minimize(cp.sum_squares(y - fitted) / 2 + penalty)).solve("CLARABEL", canon_backend="SCIPY")
    model = MultiTaskL21(l21, l2, intercept).fit(X, y, tasks)
    np.testing.assert_allclose(model.coef_, weights.value, atol=5e-3)
    np.testing.assert_allclose(model.predict(X, tasks), fitted.value, atol=1e-2)


@pytest.mark.parametrize("per_second", [1, 1000])
def test_a_ridge_alone_copes_with_a_column_of_unix_times(per_second):
    X, y, tasks = uneven_tasks()
    X[:, 5] = per_second * (1.7e9 + 86_400 * np.arange(len(X)))
    model, sizes = MultiTaskL21(l21=0, l2=0.5).fit(X, y, tasks), np.abs(X).max(axis=0)
    for task in range(5):
        rows = np.vstack([X[tasks == task], np.eye(12)]) / sizes
        expected = np.linalg.lstsq(rows, np.append(y[tasks == task], np.zeros(12)))[0]
        np.testing.assert_allclose(model.coef_[task] * sizes, expected, rtol=0.01, atol=0.01)


def test_a_strong_penalty_keeps_only_the_planted_features():
    model = MultiTaskL21(100, 0.15, intercept=True).fit(*uneven_tasks(sizes=[100] * 5))
    assert np.flatnonzero(model.coef_.any(axis=0)).tolist() == [0, 1, 2]


@pytest.mark.parametrize("grid", [[1e4, 25, 3, 0.1], [0.1, 3, 25, 1e4]])
def test_warm_starts_end_where_cold_ones_do(grid):
    data = uneven_tasks()
    for l21, warm in zip(grid, multitask_path(*data, grid), strict=True):
        assert objective(warm, *data) == pytest.approx(objective(MultiTaskL21(l21).fit(*data), *data), rel=1e-6)


def test_the_optimum_is_reached_on_many_features_that_are_nearly_alike():
    """At the optimum, the pull on a feature equals the penalty if it is used, and is no more if it is not."""
    rng = np.random.default_rng(0)
    tasks = np.repeat(np.arange(10), 20)
    X = 0.5 + rng.normal(0, 0.1, (200, 8)).repeat(40, axis=1) + rng.normal(0, 0.01, (200, 320))
    y = 50 + 100 * (X[:, 0] - X[:, 100]) + rng.normal(0, 10, 200)
    for model in multitask_path(X, y, tasks, [1000, 100, 10, 1], l2=0.01):
        pulls = ((y - model.predict(X, tasks))[:, None] * X).reshape(10, 20, -1).sum(axis=1) - 0.02 * model.coef_
        norms, used = np.linalg.norm(pulls, axis=0), model.coef_.any(axis=0)
        np.testing.assert_allclose(norms[used], model.l21, rtol=1e-3)
        assert norms.max() < 1.001 * model.l21


def test_a_stored_model_gives_an_unseen_task_the_mean_forecast(tmp_path):
    X, y, tasks = uneven_tasks()
    model = MultiTaskL21(intercept=True).fit(X, y, tasks.astype(str))
    model.save(tmp_path)
    expected = np.mean([model.predict(X[:1], [str(task)]) for task in range(5)])
    assert MultiTaskL21.load(tmp_path).predict(X[:2], ["new", "3"]) == pytest.approx(
        [expected, model.predict(X[1:2], ["3"])[0]]
    )


def test_follows_scikit_learn():
    check_estimator(MultiTaskL21(intercept=True), on_skip=None)


@pytest.mark.parametrize("ids", [[0, 1], [1, 2], [0.0, 1.0], [False, True], ["0", "1"]])
def test_rows_with_no_task_get_the_mean_of_all_tasks_whatever_their_ids(ids):
    X = np.tile(np.linspace(-1, 1, 50), 2)[:, None]
    model = MultiTaskL21(l21=0, l2=1e-9).fit(X, X[:, 0] * np.repeat([2, 10], 50), np.repeat(ids, 50))
    assert model.predict([[1.0]]) == pytest.approx([6])
