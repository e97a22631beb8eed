"""What holds for a user's own estimator in every task."""

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.neighbors import KNeighborsRegressor, RadiusNeighborsClassifier, RadiusNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

import diurna
from diurna.models.own_estimator import fit_clone, outputs_of

X, NEW = np.random.default_rng(0).normal(size=(2, 20, 3))


def predictions(seed, random_state=None):
    estimator = make_pipeline(ExtraTreesRegressor(2, random_state=random_state))
    found = fit_clone(estimator, X, X[:, 0], seed).predict(NEW).tolist()
    assert estimator[0].random_state == random_state
    return found


def test_the_seed_fixes_what_the_user_left_to_chance():
    assert predictions(1) == predictions(1) != predictions(2)
    assert predictions(1, random_state=5) == predictions(2, random_state=5)


@pytest.mark.filterwarnings("ignore:One or more samples have no neighbors", "ignore:Mean of empty", "ignore:invalid")
@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (KNeighborsRegressor(50), "KNeighborsRegressor could not predict from an array of 20 rows"),
        (RadiusNeighborsRegressor(1e-6), "RadiusNeighborsRegressor's predict gave NaN or infinity for 20 of 20 rows"),
        (RadiusNeighborsClassifier(1e-6), "RadiusNeighborsClassifier could not predict .* No neighbors found"),
        (PCA(), "PCA could not predict .* no attribute 'predict'"),
        (CalibratedClassifierCV(SVC(C=-1), cv=2), "Your SVC could not be fitted to an array of 20 rows and 3 "),
    ],
)
def test_an_estimator_that_fails_or_predicts_nan_is_named(estimator, message):
    with pytest.raises(diurna.DiurnaError, match=message):
        outputs_of(fit_clone(estimator, X, np.sign(X[:, 0]), 0), "predict", NEW)


@pytest.mark.parametrize("error", [IndexError, KeyError, RuntimeError, MemoryError])
def test_any_error_of_an_estimator_costs_only_its_task_unless_the_machine_failed(error):
    def fail(X):
        raise error(50)

    expected = (MemoryError, "50") if error is MemoryError else (diurna.DiurnaError, f"It raised {error.__name__}: 50")
    with pytest.raises(expected[0], match=expected[1]):
        fit_clone(make_pipeline(FunctionTransformer(fail), KNeighborsRegressor()), X, X[:, 0], 0)


def test_an_estimator_needs_its_tasks_name(tmp_path):
    diurna.simulate_study(tmp_path, ["ratings"], people=2, days=14)
    with pytest.raises(diurna.DiurnaError, match="Say which task"):
        diurna.run(tmp_path, estimators=KNeighborsRegressor())
