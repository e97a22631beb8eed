"""Personal forecasts, momentary affect and depression screening from wearable studies."""

__version__ = "0.1.0"
