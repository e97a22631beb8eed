from benchmarks.accuracy.sleep import measure_depresjon, measure_mmash


def test_mmash_sleep_is_near_its_records(data, tmp_path):
    errors = measure_mmash(data, tmp_path)
    assert errors["onset"]["median absolute"] <= 10
    assert errors["waking"]["median absolute"] <= 17
    assert errors["waking"]["found"] >= 18


def test_no_depresjon_night_is_impossible_and_no_day_of_zeros_is_worn(data, tmp_path):
    figures = measure_depresjon(data, tmp_path)
    assert figures["shortest, median and longest, hours"][2] <= 14
    assert figures["all-zero days"] > 50
    assert figures["all-zero days with any wear"] == 0
    assert figures["share of the first five nights found"] > 0.9
