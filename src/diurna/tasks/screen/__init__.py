"""Screening for a depressive episode from hourly series (Li et al. 2023, phase II)."""
