"""Splits, baselines, metrics, intervals and tests of differences."""
