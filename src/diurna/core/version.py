"""The version of Diurna, where every layer can import it."""

__version__ = "0.1.0"
