"""What goes with what: each rating against each of a few day features, within and between people."""
