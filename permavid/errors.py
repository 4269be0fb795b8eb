"""The one error that users are meant to read."""


class InputError(ValueError):
    """Something that the user gave can't be used. The message names the value and what to change."""
