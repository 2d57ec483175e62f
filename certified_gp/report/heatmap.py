"""A grid of values as a small paletted image that a page can hold."""

import base64
import struct
import zlib

import numpy as np

from certified_gp.exact.arrays import Floats
from certified_gp.report.charts import drawable

# Five points of the viridis colour map (Smith and van der Walt, CC0). The style sheet's ramp has the same.
_STOPS = np.array([(68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (253, 231, 37)])
_LEVELS = 24
_BLANK = (170, 174, 182)


def heatmap(values: Floats) -> tuple[str, float, float]:
    """A data URL whose first row is the top, and the values at the ends of its colour ramp."""
    shown = drawable(values)
    low, high = (float(values[shown].min()), float(values[shown].max())) if shown.any() else (0.0, 0.0)
    levels = np.full(values.shape, _LEVELS, dtype=np.uint8)
    levels[shown] = (
        np.rint((values[shown] - low) / (high - low) * (_LEVELS - 1)) if high > low else _LEVELS // 2
    )
    places = np.linspace(0, len(_STOPS) - 1, _LEVELS)
    ramp = np.column_stack([np.interp(places, range(len(_STOPS)), channel) for channel in _STOPS.T])
    height, width = values.shape
    # Each row is stored as its difference from the row above (PNG filter 2), which compresses smooth maps.
    rows = np.insert(np.diff(levels, axis=0, prepend=np.zeros((1, width), np.uint8)), 0, 2, axis=1)
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", width, height, 8, 3, 0, 0, 0),
        b"PLTE": np.vstack([ramp.round(), _BLANK]).astype(np.uint8).tobytes(),
        b"IDAT": zlib.compress(rows.tobytes(), 9),
        b"IEND": b"",
    }
    png = b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        for name, data in chunks.items()
    )
    return f"data:image/png;base64,{base64.b64encode(png).decode()}", low, high
