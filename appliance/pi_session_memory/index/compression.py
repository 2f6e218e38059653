"""How the store keeps text and tables small."""

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

LEVEL = 5

# Most pages are short, and would each spell out the same words of their heading.
_COMMON = (
    b"\x95\xa4user\x95\xa9assistant\xc0\xa0\x00\x96\xa5other\xa3new\x00\xa3old\x00\xa6failed\xa0\x00"
    b"\x96\xa5write\xa5write\x96\xa5write\xa4edit\x96\xa4read\xa4read\xa5whole\x00"
    b"\x95\xa4call\xa0\xa7unknown\xa0\x00\x95\xa6result\xa0\xa2ok\xa0\x00\x96\xa3run\xa4bash"
)


def deflate(data: bytes) -> bytes:
    compressor = zlib.compressobj(LEVEL, memLevel=6, zdict=_COMMON)
    return compressor.compress(data) + compressor.flush()


def inflate(data: bytes) -> bytes:
    decompressor = zlib.decompressobj(zdict=_COMMON)
    found = decompressor.decompress(data)
    if not decompressor.eof:
        raise zlib.error("a stored text is cut short")
    return found


def in_planes(table: NDArray[Any]) -> bytes:
    """The first byte of every row, then the second, and so on. Bytes that seldom differ then lie together."""
    return table.view(np.uint8).reshape(-1, table.itemsize).T.tobytes()


def from_planes(planes: bytes, dtype: np.dtype[Any]) -> bytes:
    """The bytes of the rows again."""
    return np.frombuffer(planes, np.uint8).reshape(dtype.itemsize, -1).T.tobytes()
