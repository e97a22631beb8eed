"""Forecast, affect and screen: each joins its steps and returns a result."""
