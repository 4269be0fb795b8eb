"""The one error that users are meant to read."""


class InputError(ValueError):
    """Something that the user gave can't be used. The message names the value and what to change."""


def is_out_of_memory(error: BaseException) -> bool:
    """Whether an error means that memory ran out. Only CUDA has a class for that, so the message is read too."""
    words = ("out of memory", "Invalid buffer size", "can't allocate memory", "not enough memory")
    return "MemoryError" in type(error).__name__ or any(one in str(error) for one in words)
