"""One module a format, and one dispatcher."""
