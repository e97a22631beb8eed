from diurna.core.wording import counted, describe_duration, listed


def test_counts_and_lists_read_as_english():
    assert [counted(1, "person"), counted(2192, "person"), counted(0, "day")] == ["1 person", "2,192 people", "0 days"]
    assert [listed(list("abc"[:count])) for count in range(4)] == ["", "a", "a and b", "a, b and c"]


def test_a_duration_takes_the_unit_that_suits_it():
    found = [describe_duration(seconds) for seconds in (0.2, 119, 7140, 7200, 3e5, 1e8)]
    assert found == ["1 s", "119 s", "119 minutes", "2 hours", "3 days", "3 years"]
