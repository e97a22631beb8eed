"""The cache heals itself, and jobs that share it do not disturb each other."""

import gc
import shutil

import pandas as pd
import pytest

import diurna
from diurna.core.version import STAGE_VERSIONS
from diurna.features import new_days, refresh
from diurna.features.learned.encoder import DayEncoder
from diurna.models.autoencoder import fitting
from diurna.study import cache
from diurna.study.cache_folder import cache_of, person_folder, study_cache_folder
from diurna.workflows import compare as compare_module
from diurna.workflows import run as run_module
from tests.features.test_person import beats, watch
from tests.studies import features_of, random_day, series, write_study

QUICK = {"forecast": {"features": "crafted", "model": "multitask", "days": 1}}


def flip_a_bit(path):
    content = bytearray(path.read_bytes() or b"0")
    content[len(content) * 2 // 3] ^= 1
    path.write_bytes(content)


DAMAGES = pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda path: path.unlink(), id="missing"),
        pytest.param(lambda path: path.write_bytes(b""), id="empty"),
        pytest.param(lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]), id="cut short"),
        pytest.param(lambda path: path.write_bytes(b"{}"), id="other content"),
        pytest.param(flip_a_bit, id="one bit"),
    ],
)


def files_in(folder):
    return [path for path in sorted(folder.rglob("*")) if path.is_file() and path.suffix != ".lease"]


def contents(features):
    person = features.person("a")
    samples = pd.DataFrame({"steps": person.signals(0, 2**62)["steps"].values})
    return [features.days, features.quality, person.minutes, person.days, person.windows, samples]


def assert_same(tables, expected):
    for table, other in zip(tables, expected, strict=True):
        pd.testing.assert_frame_equal(table, other, check_exact=True)


@pytest.fixture
def study(tmp_path):
    recordings = {"a/1.csv": random_day("2024-01-01", 1), "a/rr.csv": beats("2024-01-02 10:00", 300)}
    return write_study(tmp_path / "study", recordings)


@pytest.fixture
def rated(tmp_path):
    diurna.simulate_study(tmp_path / "rated", ["ratings"], people=6, days=20)
    return tmp_path / "rated"


@DAMAGES
def test_any_damaged_file_is_rebuilt(study, damage):
    features = features_of(study)
    expected, count = contents(features), len(files_in(cache_of(study)))
    assert count >= 7
    for place in range(count):
        damage(files_in(cache_of(study))[place])
        assert_same(contents(features_of(study)), expected)


@DAMAGES
def test_damaged_days_are_not_carried_over_when_a_file_arrives(study, tmp_path, damage):
    damage(features_of(study).person("a").tables_file)
    write_study(study, {"a/3.csv": random_day("2024-01-03", 3)})
    assert_same(contents(features_of(study)), contents(features_of(shutil.copytree(study, tmp_path / "fresh"))))


@DAMAGES
def test_damaged_encoders_and_codes_are_rebuilt(tmp_path, damage):
    write_study(tmp_path, {f"a/{day}.parquet": random_day(f"2024-01-0{day}", day) for day in range(1, 9)})
    features = features_of(tmp_path, {"autoencoder": {"channels": ["temp_c"], "epochs": 1, "fine_tune": True}})

    def codes():
        return DayEncoder.fit(features, features.days, "temporal", features.study.settings).transform(features)

    expected, folder = codes(), features.cache_folder
    stored = {path: path.read_bytes() for path in (*folder.rglob("*.safetensors"), *folder.rglob("by-day/*"))}
    assert len(stored) == 3
    for path in stored:
        damage(path)
    assert_same([codes()], [expected])
    assert all(path.read_bytes() == content for path, content in stored.items())


@DAMAGES
def test_a_damaged_variant_is_run_again(rated, damage):
    plan = {"settings": QUICK, "variants": {"one": {}}}
    expected = diurna.compare(rated, plan).errors
    damage(next(features_of(rated).cache_folder.rglob("errors.parquet")))
    assert_same([diurna.compare(rated, plan).errors], [expected])


@DAMAGES
@pytest.mark.parametrize("files", ["samples-*.lz4", "tables-*"])
def test_damage_under_a_running_job_stops_it_and_the_next_job_is_sound(study, damage, files):
    features = features_of(study)
    expected = contents(features)
    damage(max(features.person("a").source.cache.glob(files), key=lambda path: path.stat().st_size))
    with pytest.raises(OSError, match=f"during this run.*{files[:6]}"):
        contents(features)
    assert_same(contents(features_of(study)), expected)


def test_no_damage_to_samples_goes_unnoticed(tmp_path):
    person = features_of(write_study(tmp_path, {"a/1.csv": series("2024-01-01", 6, steps=range(6))})).person("a")
    (path,) = person.source.cache.glob("samples-*.lz4")
    sound = path.read_bytes()
    for at in range(len(sound)):
        path.write_bytes(sound[:at] + bytes([sound[at] ^ 4]) + sound[at + 1 :])
        with pytest.raises(OSError, match="during this run"):
            person.signals(0, 2**62)


def test_a_file_of_zeros_is_damaged_too(study):
    """A power cut can leave a file with its length but without its content."""
    features = features_of(study)
    expected = contents(features)
    for path in files_in(features.person("a").source.cache):
        path.write_bytes(bytes(path.stat().st_size))
    assert_same(contents(features_of(study)), expected)


def test_a_cache_that_is_deleted_under_a_job_comes_back_private(study):
    features = features_of(study)
    shutil.rmtree(cache_of(study))
    refresh.refresh_person(features.person("a").source)
    assert cache_of(study).stat().st_mode & 0o077 == 0


def test_what_the_first_release_cached_is_cleared_away(study):
    old = person_folder(study_cache_folder(study), "a") / "files"
    old.mkdir(parents=True)
    (old / "index.json").write_text('[{"name": "recordings/a/1.csv"}]')
    assert len(features_of(study).days) == 2
    assert not old.exists()


def test_a_job_keeps_what_it_started_with_and_the_cache_drops_it_afterwards(study, tmp_path):
    expected = contents(features_of(shutil.copytree(study, tmp_path / "copy")))
    running = features_of(study)
    folder, count = cache_of(study), len(files_in(cache_of(study)))
    for seed in (2, 3):
        assert not features_of(write_study(study, {"a/1.csv": random_day("2024-01-01", seed)})).days.equals(expected[0])
    assert_same(contents(running), expected)
    del running
    gc.collect()
    features_of(study)
    assert len(files_in(folder)) == count


def test_run_finishes_on_what_it_started_with_while_predict_reads_a_new_file(rated, tmp_path, monkeypatch):
    expected, run_tasks = diurna.run(rated, tmp_path / "out", QUICK).forecast.heldout, run_module.run_tasks

    def meanwhile(features, **options):
        write_study(rated, {"p1/late.csv": random_day("2024-02-25", 1)})
        assert diurna.predict(tmp_path / "out/model", rated).forecasts["date"].max() == pd.Timestamp("2024-02-26")
        return run_tasks(features, **options)

    monkeypatch.setattr(run_module, "run_tasks", meanwhile)
    results = diurna.run(rated, tmp_path / "out", QUICK)
    assert not results.failures
    assert_same([results.forecast.heldout], [expected])
    assert results.features.person("p1").minutes["date"].max() == pd.Timestamp("2024-02-24")


def test_variants_are_never_compared_on_different_data(rated, monkeypatch):
    run_tasks = compare_module.run_tasks

    def meanwhile(*given):
        write_study(rated, {"p1/late.csv": random_day("2024-02-25", 1)})
        return run_tasks(*given)

    monkeypatch.setattr(compare_module, "run_tasks", meanwhile)
    with pytest.raises(diurna.MachineError, match=r"late\.csv.*during this run"):
        diurna.compare(rated, {"settings": QUICK, "grid": {"forecast.days": [1, 2]}})


@pytest.mark.parametrize(
    ("stage", "expected"), [("samples", (8, 1, 0)), ("tables", (0, 1, 0)), ("encoders", (0, 0, 1))]
)
def test_a_new_version_repeats_only_the_work_that_rests_on_its_stage(tmp_path, monkeypatch, stage, expected):
    write_study(tmp_path, {f"a/{day}.parquet": random_day(f"2024-01-0{day}", day) for day in range(1, 9)})

    def work():
        features = features_of(tmp_path, {"autoencoder": {"channels": ["temp_c"]}})
        DayEncoder.fit(features, features.days, "pca", features.study.settings)

    work()
    steps = [(cache, "read_file_in_parts"), (new_days, "extract_days"), (fitting, "_fit")]
    calls = [watch(monkeypatch, *step) for step in steps]
    monkeypatch.setitem(STAGE_VERSIONS, stage, STAGE_VERSIONS[stage] + 1)
    work()
    assert tuple(map(len, calls)) == expected


@pytest.mark.parametrize("zone", [None, "Europe/Berlin", "America/Santiago"])
@pytest.mark.parametrize("minutes", [-60, 0.5, 90, -1440])
def test_a_clock_correction_moves_times_and_never_a_date(tmp_path, zone, minutes):
    # Santiago has no midnight on 8 September.
    daily = pd.DataFrame({"date": ["2024-09-07", "2024-09-08", "2024-09-09"], "steps": [6000, 7000, 8000]})
    write_study(tmp_path, {"a/daily.csv": daily, "a/timed.csv": series("2024-09-05", 60, temp_c=33.0)}, toml="")
    features = features_of(tmp_path, {"timezone": zone, "people": {"a": {"clock_shift_minutes": minutes}}})
    days = features.days.dropna(subset="steps_sum")
    assert dict(zip(days["date"].dt.day, days["steps_sum"], strict=True)) == {7: 6000, 8: 7000, 9: 8000}
    start = pd.Timestamp("2024-09-05", tz=zone) + pd.Timedelta(minutes=minutes)
    assert features.person("a").signals(0, 2**62)["temp_c"].time_ns[0] == start.value


def test_a_variant_that_leaves_the_cache_is_not_passed_over(rated, monkeypatch):
    gather = compare_module._gather
    monkeypatch.setattr(compare_module, "_gather", lambda *given: diurna.forget_person("p1") and gather(*given))
    with pytest.raises(diurna.MachineError, match="during this run"):
        diurna.compare(rated, {"settings": QUICK, "variants": {"one": {}}})


def test_a_variant_may_leave_people_out(rated):
    write_study(rated, {"pilot/1.csv": random_day("2024-02-25", 1)})
    plan = {"settings": QUICK, "variants": {"all": {}, "fewer": {"ignore_files": "**/pilot/**"}}}
    errors = diurna.compare(rated, plan).errors
    assert errors.groupby("variant")["person"].nunique().to_dict() == {"all": 6, "fewer": 6}
