"""The study folder, its tables, the Parquet cache and simulation."""
