"""Pixels as a PNG file (https://www.w3.org/TR/png-3/).

Pillow tries five filters on each row, and cannot be told not to. A figure is mostly white, and
unfiltered it is as small in a fifth of the time.
"""

import struct
import zlib

import numpy as np

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_EIGHT_BIT_RGBA = bytes([8, 6, 0, 0, 0])
_METRES_AN_INCH = 0.0254


def encode(rgba: memoryview, dpi: int) -> bytes:
    height, width, _ = (pixels := np.asarray(rgba)).shape
    # Each row begins with the number of its filter.
    unfiltered = np.pad(pixels.reshape(height, -1), ((0, 0), (1, 0)))
    density = round(dpi / _METRES_AN_INCH)
    chunks = [
        (b"IHDR", struct.pack(">II", width, height) + _EIGHT_BIT_RGBA),
        (b"pHYs", struct.pack(">IIB", density, density, 1)),
        (b"IDAT", zlib.compress(unfiltered.data, level=3)),
        (b"IEND", b""),
    ]
    return _SIGNATURE + b"".join(_chunk(name, data) for name, data in chunks)


def _chunk(name: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
