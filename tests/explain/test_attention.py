import numpy as np
import pandas as pd

from diurna.explain.attention import attention_by_day


def test_the_interval_is_over_people_and_not_over_their_many_forecasts():
    yesterday = np.repeat(np.linspace(0.5, 0.9, 9), 100)
    rows = pd.DataFrame({"person": np.repeat(np.arange(9), 100), 1: yesterday, 2: 1 - yesterday})
    found = attention_by_day(rows.melt("person", var_name="days_before", value_name="attention"))
    np.testing.assert_allclose(found["attention"], [0.7, 0.3])
    np.testing.assert_allclose(found["high"] - found["low"], 2 * 1.96 * yesterday.std() / 3, rtol=0.15)
