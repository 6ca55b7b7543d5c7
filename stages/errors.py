"""The one error that users are meant to see."""


class InputError(ValueError):
    """Bad usage, settings or data. The message names the cause and the remedy."""
