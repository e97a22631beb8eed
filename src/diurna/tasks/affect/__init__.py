"""Momentary affect: from 90 s of heartbeats to the probability of each label (Li et al. 2023, phase I)."""
