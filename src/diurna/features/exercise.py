"""Which windows hold exercise. It raises heart rate and sweating as stress does, so no affect is read from them."""

import numpy as np
import pandas as pd

from diurna.core.arrays import Bools

EXERCISE = "exercise"
# A brisk walk (Tudor-Locke et al. 2018).
BRISK_STEPS_PER_MIN = 100
# Walking and running are steady. Other sports come in bursts as gestures do, but leave no pause.
STEADY_SHARE, UNBROKEN_SHARE = 0.5, 0.9
# On a bicycle or a machine the wrist moves little, so steady movement counts with a fast heart.
WORKING_BPM = 110
# Vigorous effort for a young adult (77% of the highest rate; Garber et al. 2011), which stress at rest seldom reaches.
VIGOROUS_BPM = 150


def is_exercise(windows: pd.DataFrame) -> Bools:
    """Each sign counts where the table has its columns."""
    names = ["steps_per_min", "brisk_share", "steady_share", "steady_brisk_share", "trusted_hr_bpm"]
    steps, brisk, steady, steady_brisk, rate = windows.reindex(columns=names).to_numpy(float).T
    moves = (steps >= BRISK_STEPS_PER_MIN) | (steady_brisk >= STEADY_SHARE) | (brisk >= UNBROKEN_SHARE)
    return np.asarray(moves | ((steady >= STEADY_SHARE) & (rate >= WORKING_BPM)) | (rate >= VIGOROUS_BPM))
