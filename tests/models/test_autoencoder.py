import dataclasses
import gc
import os
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks
from threadpoolctl import threadpool_limits

from diurna.core.errors import DiurnaError
from diurna.models.autoencoder import training
from diurna.models.autoencoder.days import Batch, TrainingDays, prepare_days
from diurna.models.autoencoder.encoding import plain_lstm
from diurna.models.autoencoder.estimator import DayAutoencoder
from diurna.models.autoencoder.fitting import clear_unused, fine_tune, fit_model
from diurna.models.autoencoder.linear import MISSING_WEIGHT, RIDGE, principal_shapes, smooth_shapes
from diurna.models.autoencoder.model import DayModel
from diurna.models.autoencoder.network import DayNetwork, Inputs
from diurna.models.autoencoder.options import FRAMES, LSTM_LAYERS, Options
from diurna.models.autoencoder.step import Adam, explained_squares, set_gradients
from diurna.models.scaling import Scaler
from diurna.models.storage import load_from_file, save_as_file
from diurna.models.training import weights_of
from diurna.settings.autoencoder import PAPER_AUTOENCODER, AutoencoderSettings

FIELDS = {entry.name for entry in dataclasses.fields(Options)}
PAPER = {name: value for name, value in PAPER_AUTOENCODER.items() if name in FIELDS}


def prepare_day(curve, options):
    return dict(prepare_days([(0, curve)], options)).get(0)


def waking_days(count, samples_per_minute=1, seed=0, gaps=False):
    """Noisy days that are high from a planted waking hour to a bedtime."""
    random = np.random.default_rng(seed)
    hour = np.arange(1440 * samples_per_minute) / (60 * samples_per_minute)
    wake, bed = random.uniform(5, 11, (count, 1)), random.uniform(19, 23, (count, 1))
    days = 30 + 2 * ((hour > wake) & (hour < bed)) + random.normal(0, 0.5, (count, hour.size))
    if gaps:
        days[np.abs(hour - random.uniform(0, 24, (count, 1))) < 2] = np.nan
    return days.astype(np.float32), wake[:, 0]


def stored(curves, **where):
    days = curves.reshape(len(curves), 1440, -1)
    return TrainingDays((prepare_day(day, Options()) for day in days), len(days), days.shape[2], seed=0, **where)


def same_weights(one, other):
    first, second = one.weights, other.weights
    return all(np.array_equal(first[name], second[name]) for name in first)


@pytest.mark.parametrize(
    ("samples_per_minute", "gaps", "shift", "options"),
    [
        (480, False, 0, Options(linear_path=False)),
        (480, True, 0, Options()),
        (6, True, -77, Options(kind="static")),
        (1, True, 30, Options(minute_width=6)),
    ],
)
def test_fast_loss_and_gradients_equal_the_plain_form(samples_per_minute, gaps, shift, options):
    days = stored(waking_days(3, samples_per_minute, gaps=gaps)[0])
    network = DayNetwork(samples_per_minute, smooth_shapes(days.levels, 16), options)
    inputs, generator = Inputs.of(days.batch(0, 3), torch.device("cpu")), torch.Generator().manual_seed(0)
    with torch.no_grad():
        for values in network.parameters():
            values += 0.05 * torch.randn(values.shape, generator=generator)
    noise = 0.1 * torch.randn(3, 16, generator=generator)

    def plain(noise, shift):
        rebuilt = network.decode(network.encode(network.project(inputs), inputs, shift) + noise, shift)
        return (rebuilt - inputs.samples)[inputs.present.bool()].square().sum()

    fast_loss = float(inputs.samples.square().sum()) - explained_squares(network, inputs)
    assert fast_loss == pytest.approx(plain(0, 0).item(), rel=1e-4)
    expected = torch.autograd.grad(plain(noise, shift) / 3, list(network.parameters()))
    for _ in range(2):  # The second call reuses the gradient's memory, and must not add to it.
        set_gradients(network, inputs, noise, shift)
    for values, gradient in zip(network.parameters(), expected, strict=True):
        assert (values.grad - gradient).norm() < 1e-4 * gradient.norm()


def test_adam_takes_the_textbook_first_step():
    days = stored(waking_days(3)[0])
    network = DayNetwork(1, smooth_shapes(days.levels, 16), Options())
    set_gradients(network, Inputs.of(days.batch(0, 3), torch.device("cpu")), torch.zeros(3, 16), 0)
    before = weights_of(network)
    Adam(network, weight_decay=0.5).step(0.1, 0.01)
    for name, values in network.named_parameters():
        gradient = values.grad.numpy() + 0.5 * before[name]
        expected = before[name] - (0.01 if name.startswith("minute_") else 0.1) * gradient / (np.abs(gradient) + 1e-8)
        np.testing.assert_allclose(values.detach(), expected, atol=1e-4)


def test_a_day_is_prepared_as_the_paper_says():
    day = np.repeat(np.linspace(2, 6, 1440)[:, None], 4, axis=1)
    day[0, :2], day[1, :3], day[1100:] = np.nan, np.nan, np.inf
    masked = prepare_day(day, Options())
    assert masked[0].tolist() == [2] * 4
    assert np.flatnonzero(np.isnan(masked).all(1)).tolist() == [1, *range(1100, 1440)]

    paper = prepare_day(day, Options(**PAPER))
    assert (paper.min(), paper[1099, 0]) == (0, 1)
    np.testing.assert_allclose(paper[1100:], 0.5, atol=1e-3)
    day[1079:] = np.nan
    assert prepare_day(day, Options(**PAPER)) is None


def test_a_flat_day_with_gaps_stays_flat():
    day = np.full((1440, 60), 33.1)
    day[:100], day[200, :7] = np.nan, np.nan
    assert not prepare_day(day, Options(**PAPER)).any()


def test_principal_components_agree_with_scikit_learn():
    train, test = waking_days(120)[0], waking_days(20, seed=1)[0]
    shapes, oracle = principal_shapes(train, 8), PCA(8, svd_solver="full").fit(train)
    expected = oracle.inverse_transform(oracle.transform(test))
    np.testing.assert_allclose(shapes.decode(shapes.encode(test)), expected, atol=0.03)


def test_a_partial_day_is_fitted_to_its_own_minutes():
    days = stored(waking_days(40, gaps=True)[0])
    shapes, day = smooth_shapes(days.levels, 16), days.levels[0]
    weights = np.where(np.isnan(day), MISSING_WEIGHT, 1)
    oracle = Ridge(RIDGE, fit_intercept=False).fit(
        shapes.basis.astype(float), np.nan_to_num(day - shapes.mean_day), weights
    )
    np.testing.assert_allclose(shapes.encode(day[None])[0], oracle.coef_, atol=1e-5)


@pytest.mark.parametrize("kind", ["temporal", "static"])
def test_new_days_are_rebuilt_better_than_by_pca_or_the_linear_path(kind):
    train, test = waking_days(100, gaps=True)[0], waking_days(40, seed=1, gaps=True)[0]

    def error(model):
        return np.nanmean((model.inverse_transform(model.transform(test)) - test) ** 2)

    model = DayAutoencoder(kind=kind, max_steps=80).fit(train)
    learned = error(model)
    model.model_ = dataclasses.replace(model.model_, weights={})
    assert learned < error(model) < error(DayAutoencoder(kind="pca").fit(train))


@pytest.mark.parametrize("kind", ["temporal", "static"])
def test_the_papers_settings_learn_the_planted_hour(kind):
    (train, wake), (test, expected) = waking_days(100, 6), waking_days(30, 6, seed=1)
    pipeline = make_pipeline(DayAutoencoder(kind=kind, **PAPER, max_steps=120), LinearRegression()).fit(train, wake)
    assert pipeline.score(test, expected) > 0.9


@pytest.fixture(scope="module")
def fitted():
    return DayAutoencoder(max_steps=10).fit(waking_days(40, 2, gaps=True)[0])


def test_features_do_not_depend_on_the_other_days(fitted):
    days = waking_days(40, 2, seed=2, gaps=True)[0]
    days[3, 100:] = np.nan
    together = fitted.transform(days)
    assert np.flatnonzero(np.isnan(together).any(1)).tolist() == [3]
    np.testing.assert_allclose(np.concatenate([fitted.transform(day[None]) for day in days]), together, atol=1e-5)


@pytest.mark.parametrize("kind", ["temporal", "static"])
@pytest.mark.parametrize(
    ("samples_per_minute", "chosen"),
    [(1, {}), (3, {"linear_path": False, "minute_width": 6, "frame_width": 5, "n_features": 24})],
)
def test_the_codes_in_use_are_those_that_training_saw(kind, samples_per_minute, chosen):
    options, days = Options(kind=kind, **chosen), stored(waking_days(5, samples_per_minute, gaps=True)[0])
    model = DayModel(options, samples_per_minute, days.scale, smooth_shapes(days.levels, options.n_features))
    network, generator = model.new_network(), torch.Generator().manual_seed(0)
    inputs = Inputs.of(days.batch(0, 5), torch.device("cpu"))
    with torch.no_grad():
        for values in network.parameters():
            values += 0.2 * torch.randn(values.shape, generator=generator)
        trained = network.encode(network.project(inputs), inputs)
    in_use = dataclasses.replace(model, weights=weights_of(network)).full_codes(days.batch(0, 5))
    np.testing.assert_allclose(in_use, trained, atol=1e-4, rtol=1e-4)


def test_the_plain_lstm_equals_pytorchs():
    torch.manual_seed(0)
    lstm, frames = torch.nn.LSTM(5, 7, LSTM_LAYERS), 3 * torch.randn(FRAMES, 4, 5)
    frames[:, 0] *= 1000
    weights = {f"encoder.{name}": values for name, values in weights_of(lstm).items()}
    np.testing.assert_allclose(plain_lstm(weights, frames.numpy()), lstm(frames)[0][-1].detach(), atol=1e-5)


def test_a_saved_model_encodes_and_decodes_alike(fitted, tmp_path):
    save_as_file(fitted.model_, tmp_path / "model")
    loaded, days = load_from_file(DayModel, tmp_path / "model"), waking_days(3, 2)[0].reshape(3, 1440, 2)
    np.testing.assert_array_equal(loaded.decode(loaded.encode(days)), fitted.model_.decode(fitted.model_.encode(days)))
    (tmp_path / "model").write_bytes(b"cut short")
    with pytest.raises(DiurnaError, match="is damaged"):
        load_from_file(DayModel, tmp_path / "model")


def test_counts_are_decoded_in_their_own_unit():
    counts = np.repeat(np.geomspace(1, 1000, 30)[:, None], 1440, axis=1)
    model = DayAutoencoder(kind="pca", log_knee=1).fit(counts)
    np.testing.assert_allclose(model.inverse_transform(model.transform(counts)), counts, rtol=0.01)


def test_days_on_disk_train_the_same_model_and_leave_no_file(tmp_path):
    curves, options = waking_days(30, 3, gaps=True)[0], Options(epochs=3)
    on_disk, in_memory = stored(curves, memory_mb=0.1, folder=tmp_path), stored(curves)
    assert (on_disk.store.on_disk, in_memory.store.on_disk) == (True, False)
    assert same_weights(fit_model(on_disk, options), fit_model(in_memory, options))
    del on_disk
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("chosen", [{}, PAPER, {"kind": "pca"}])
def test_the_number_of_threads_does_not_change_the_model(chosen):
    days, arrays, usual = stored(waking_days(40, 6, gaps=True)[0]), [], torch.get_num_threads()
    try:
        for threads in (1, 2):
            torch.set_num_threads(threads)
            with threadpool_limits(threads, "blas"):
                model = fit_model(days, Options(epochs=12, **chosen))
            assert torch.get_num_threads() == threads
            assert not model.collapsed
            arrays.append(vars(model.shapes) | model.weights)
    finally:
        torch.set_num_threads(usual)
    np.testing.assert_equal(*arrays)


def test_the_days_are_freed_as_soon_as_training_ends():
    days = stored(waking_days(10)[0])
    alive = weakref.ref(days)
    gc.disable()
    try:
        fit_model(days, Options(epochs=1))
        del days
        assert alive() is None
    finally:
        gc.enable()


def test_a_step_makes_no_tensor_off_the_networks_device():
    days, device = stored(waking_days(3, gaps=True)[0]), torch.device("meta")
    network = DayNetwork(1, smooth_shapes(days.levels, 16), Options()).to(device)
    set_gradients(network, Inputs.of(days.batch(0, 3), device), torch.zeros(3, 16, device=device), 5)
    assert {(values.grad.device, values.grad.dtype) for values in network.parameters()} == {(device, torch.float32)}


@pytest.mark.parametrize("shift", [-90, 7])
def test_a_shift_given_as_a_tensor_gives_the_same_gradients(shift):
    days = stored(waking_days(3, gaps=True)[0])
    inputs, gradients = Inputs.of(days.batch(0, 3), torch.device("cpu")), []
    for given in (shift, torch.tensor(shift)):
        network = DayNetwork(1, smooth_shapes(days.levels, 16), Options())
        set_gradients(network, inputs, torch.zeros(3, 16), given)
        gradients.append([values.grad for values in network.parameters()])
    torch.testing.assert_close(*gradients)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_steps_replayed_on_a_gpu_learn_what_the_processor_learns(monkeypatch):
    days, options = stored(waking_days(100, gaps=True)[0]), Options(epochs=20, linear_path=False)
    on_gpu = fit_model(days, options).errors
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert on_gpu["model"] == pytest.approx(fit_model(days, options).errors["model"], rel=0.05)
    assert on_gpu["model"] < on_gpu["mean_day"]


def test_shuffling_keeps_every_day_once():
    days = stored(np.repeat(np.arange(50.0)[:, None], 1440, axis=1), scale=Scaler(0, 1))
    order = days.batch(0, 50).samples[:, 0, 0].tolist()
    assert order == days.levels[:, 0].tolist() != sorted(order) == list(range(50))


def test_too_little_disk_is_refused_before_reading(tmp_path):
    with pytest.raises(DiurnaError, match="less is free"):
        TrainingDays([], 10**9, 480, seed=0, folder=tmp_path)


def test_training_resumes_exactly_and_a_finished_model_is_reused(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "CHECKPOINT_INTERVAL_S", 0)
    days, options, trained = stored(waking_days(40)[0]), Options(epochs=6), []

    def interrupted(epochs):
        yield from epochs[:4]
        raise KeyboardInterrupt

    def counted(epochs):
        trained.extend(epochs)
        return epochs

    with pytest.raises(KeyboardInterrupt):
        fit_model(days, options, tmp_path, interrupted)
    resumed, reused = (fit_model(days, options, tmp_path, counted) for _ in range(2))
    assert trained == [4, 5]
    assert same_weights(resumed, unbroken := fit_model(days, options))
    assert resumed.by_epoch == reused.by_epoch == unbroken.by_epoch
    assert same_weights(resumed, reused)
    assert [path.suffix for path in tmp_path.iterdir()] == [".safetensors"]

    trained.clear()
    fit_model(days, Options(epochs=1), tmp_path, counted)
    fit_model(stored(waking_days(40, seed=1)[0]), Options(epochs=1), tmp_path, counted)
    assert trained == [0, 0]


def test_the_cache_forgets_only_what_is_no_longer_used(tmp_path):
    days = stored(waking_days(10)[0])
    for n_features in (8, 16):
        fit_model(days, Options(kind="pca", n_features=n_features), tmp_path)
    for path in tmp_path.iterdir():
        os.utime(path, (0, 0))
    fit_model(days, Options(kind="pca", n_features=8), tmp_path)
    clear_unused(tmp_path)
    assert [load_from_file(DayModel, path).options.n_features for path in tmp_path.iterdir()] == [8]


def test_two_runs_at_once_share_a_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "CHECKPOINT_INTERVAL_S", 0)
    days, options = stored(waking_days(30)[0]), Options(epochs=4)
    with ThreadPoolExecutor(2) as pool:
        models = list(pool.map(lambda _: fit_model(days, options, tmp_path), range(2)))
    [finished] = tmp_path.iterdir()
    alone = fit_model(days, options)
    assert all(same_weights(model, alone) for model in [*models, load_from_file(DayModel, finished)])


def test_fine_tuning_fits_an_unusual_person_and_leaves_the_general_model_alone(tmp_path):
    general = fit_model(stored(waking_days(60)[0]), Options(epochs=12))
    night_shifts = np.roll(waking_days(30, seed=1)[0], 600, axis=1)[..., None]

    def error(model):
        return np.mean((model.decode(model.encode(night_shifts[20:])) - night_shifts[20:]) ** 2)

    before = error(general)
    personal = load_from_file(DayModel, fine_tune(general, stored(night_shifts[:20], scale=general.scale), tmp_path))
    assert error(personal) < 0.95 * before
    assert error(general) == before


@pytest.mark.parametrize("linear_path", [True, False])
def test_the_error_by_epoch_is_that_of_the_rebuilt_days(linear_path):
    days = stored(waking_days(30, 6, gaps=True)[0])
    options = Options(epochs=8, batch_size=9, anneal=False, linear_path=linear_path)
    shorter, longer = (fit_model(days, dataclasses.replace(options, epochs=epochs)) for epochs in (6, 8))
    assert (longer.by_epoch["epoch"], longer.by_epoch["steps"]) == (list(range(9)), list(range(0, 27, 3)))
    assert longer.by_epoch["error"][:7] == shorter.by_epoch["error"]
    assert min(longer.by_epoch["error"]) == pytest.approx(longer.errors["model"], rel=1e-3)


def test_training_stops_when_epochs_bring_nothing():
    days, options = stored(waking_days(10)[0]), Options(learning_rate=0)
    run = training.Training(DayNetwork(1, smooth_shapes(days.levels, 16), options), days, 8, options)
    state = run.run(iter, None, patience=3)
    assert (state.best_epoch, state.epochs_done) == (0, 3)


def test_a_collapsed_network_gives_way_to_pca():
    curves, stuck = waking_days(60)[0], {"linear_path": False, "learning_rate": 0, "epochs": 1}
    model = fit_model(stored(curves), Options(**stuck))
    assert model.collapsed
    assert not model.weights
    assert model.errors["model"] < 0.7 * model.errors["mean_day"]
    with pytest.raises(DiurnaError, match="no more than the mean day"):
        DayAutoencoder(**stuck).fit(curves)


def test_constant_features_are_never_passed_on():
    random = np.random.default_rng(0)
    two_shapes = random.normal(size=(30, 2)) @ random.normal(size=(2, 1440))
    assert DayAutoencoder(kind="pca").fit(two_shapes).get_feature_names_out().tolist() == ["learned_01", "learned_02"]
    for alike in (np.full((30, 1440), 3.0), np.tile(two_shapes[0], (30, 1))):
        with pytest.raises(DiurnaError, match="every feature would be constant"):
            DayAutoencoder().fit(alike)


@pytest.mark.parametrize(
    ("parameters", "shape", "message"),
    [
        ({}, (10, 1000), "1440 values or a multiple"),
        ({}, (4, 1440), "5 are needed"),
        ({"kind": "lstm"}, (10, 1440), "Choose one of temporal"),
        ({"kind": "static", "n_features": 12}, (10, 1440), "multiple of 8"),
    ],
)
def test_bad_input_is_named(parameters, shape, message):
    with pytest.raises(DiurnaError, match=message):
        DayAutoencoder(**parameters).fit(np.ones(shape))


def test_another_rate_is_refused(fitted):
    with pytest.raises(DiurnaError, match="fitted on 2880"):
        fitted.transform(np.ones((2, 1440)))


# scikit-learn's other checks fit on a few columns, which are no day.
@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_get_params_invariance",
        "check_mixin_order",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_set_params",
        "check_transformers_unfitted",
        "check_valid_tag_types",
    ],
)
def test_scikit_learn_conventions(check):
    getattr(estimator_checks, check)("DayAutoencoder", DayAutoencoder())


def test_estimator_and_settings_have_the_same_defaults():
    shared = AutoencoderSettings().model_dump(include=FIELDS)
    assert {name: getattr(Options(), name) for name in shared} == shared


def test_pca_needs_no_pytorch():
    code = """
import sys
import diurna.models.autoencoder.fitting
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_missing_minutes_are_zero_in_a_batch():
    batch = Batch.of(np.array([[[np.nan, np.nan], [3, 7]]], np.float32), Scaler(1, 2))
    assert batch.samples.tolist() == [[[0, 0], [1, 3]]]
    np.testing.assert_array_equal(batch.levels, [[np.nan, 2]])
