"""A grid of values as a small paletted image that a page can hold."""

import base64
import io

import numpy as np
from PIL import Image

from certified_gp.numbers.exact.arrays import Floats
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
    image, png = Image.fromarray(levels), io.BytesIO()
    image.putpalette(np.vstack([ramp.round(), _BLANK]).astype(np.uint8).tobytes())
    image.save(png, format="PNG", optimize=True)
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}", low, high
