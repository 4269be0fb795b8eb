"""A whole chunk with the default model and no flags."""

from collections.abc import Iterator

from . import Options
from .chunks import whole_chunk


def measure(options: Options) -> Iterator[dict[str, str]]:
    yield whole_chunk(options.scale)
