"""The one error that users are meant to see."""


class DiurnaError(Exception):
    """Input that Diurna cannot use. The message says where, what was found and what to do."""
