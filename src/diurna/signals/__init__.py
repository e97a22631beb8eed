"""Cleaning and detection: conductance, temperature, motion, pulse and beats."""
