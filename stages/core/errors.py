"""The error that users are meant to see, and the way out of a frame that shows nothing."""

INTERNAL_ERROR = "internal_error"  # the reason for being blind when a stage has raised


class InputError(ValueError):
    """Bad usage, settings or data. The message names the cause and the remedy."""


class NoEvidence(Exception):
    """A stage has nothing to work on. `reason` is the code that the result gives for being `blind`."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason
