import numpy as np
import torch
from sklearn.utils.estimator_checks import check_estimator

from diurna.models.attention_lstm import AttentionLSTM
from diurna.models.attention_lstm.network import StepNormLSTM


def test_layer_is_torchs_lstm_on_projections_normalised_step_by_step():
    torch.manual_seed(0)
    layer, days = StepNormLSTM(3, 4, steps=5), torch.randn(20, 5, 3) + torch.arange(5.0)[:, None]
    projected = layer.project(days)
    normalised = (projected - projected.mean(0)) / (projected.var(0, correction=0) + 1e-5).sqrt() * layer.scale
    oracle = torch.nn.LSTM(16, 4, bias=False, batch_first=True)
    oracle.load_state_dict({"weight_ih_l0": torch.eye(16), "weight_hh_l0": layer.recur.weight})
    torch.testing.assert_close(layer(days), oracle(normalised)[0])


def test_learns_and_attends_to_the_day_that_matters(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 4, 3))
    y = 50 + 10 * X[:, -1, 0] + rng.normal(size=900)
    AttentionLSTM(width=16, epochs=30).fit(X[:600], y[:600], validation=(X[600:750], y[600:750])).save(tmp_path)
    model = AttentionLSTM.load(tmp_path)
    assert np.abs(model.predict(X[750:]) - y[750:]).mean() < 2.5
    kept = model.validation_errors_[model.best_epoch_ - 1]
    assert kept == min(model.validation_errors_)
    np.testing.assert_allclose(kept, np.abs(model.predict(X[600:750]) - y[600:750]).mean())
    attention = model.attention(X[750:])
    np.testing.assert_allclose(attention.sum(axis=1), 1)
    assert attention.mean(axis=0)[-1] > 0.5


def test_follows_scikit_learn():
    check_estimator(AttentionLSTM(width=16, epochs=20), on_skip=None)
