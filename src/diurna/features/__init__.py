"""Minutes, hours, days and 90 s windows."""
