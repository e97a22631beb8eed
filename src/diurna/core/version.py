"""The release, and a version for each stage whose output is cached."""

__version__ = "0.2.0"

# Raise a stage's number when it computes something else from the same input. tests/test_stages.py checks that.
STAGE_VERSIONS = {
    "samples": 16,  # a file, read and checked
    "tables": 20,  # minutes, days, windows, and the measures of sleep, rhythm and the heart
    "windows": 1,  # the windows of every sensor, for affect
    "encoders": 3,  # trained day models
    "codes": 2,  # learned features of each day
    "screening": 1,  # the rows that `predict` has screened
    "variants": 14,  # the results that `compare` stores
}

# Raise a number when a correction moves the features that rest on it. A model stores these, and `predict` asks for a
# refit where one that it reads has changed since. Models of format 1 were fitted on version 1 of each.
FEATURE_VERSIONS = {"wear": 2, "sleep": 2, "heartbeats": 2}
