"""What every layer shares: signals, channels, local time, quality notes, errors and safe storage."""
