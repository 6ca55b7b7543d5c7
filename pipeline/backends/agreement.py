"""Where two backends' answers differ, bit for bit."""

from dataclasses import fields

import numpy as np

from ...stages.core.images import Lamina, RangeImage


def differing_rays(one: RangeImage | Lamina, other: RangeImage | Lamina) -> int:
    """All rays differ if only one image was projected by order."""
    shape = (one.near if isinstance(one, RangeImage) else one.on).shape
    differs = np.zeros(shape, bool)
    for field in fields(one):
        mine, theirs = (np.asarray(getattr(record, field.name)) for record in (one, other))
        unequal = mine.view(f"u{mine.itemsize}") != theirs.view(f"u{theirs.itemsize}")
        differs |= unequal.any(axis=0) if unequal.ndim == 3 else unequal
    return int(np.count_nonzero(differs))
