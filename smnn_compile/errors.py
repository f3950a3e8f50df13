"""The errors that users are meant to see."""


class InputError(ValueError):
    """Bad data, options or files. The message names the place and the way out."""


class TooLargeError(InputError):
    """The job is past a stated limit."""


class DamagedError(InputError):
    """A model's file is not the one that was built."""


class VerificationError(RuntimeError):
    """A freshly built file failed its own check."""
