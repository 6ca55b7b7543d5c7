"""The many names that drivers and tools give to the same few fields. Case and punctuation do not matter.

x, y, z     also `Points:0`, `pos_x`, `X (m)` and the like
intensity   also `reflectivity`, `reflectance`, `remission`, `i`, `signal`, `amplitude`, `scalar_intensity`
ring        also `channel`, `laser_id`, `laser_number`, `ring_id`, `line`, `layer`, `beam`
time        also `t`, `timestamp`, `stamp`, `gps_time`, in any unit from seconds to nanoseconds (see `TIME_FIELDS`)
"""

import re
from collections.abc import Sequence

# In order of preference, after `_plain`.
_ALIASES = {
    "x": ("x", "points0", "pointx", "posx", "positionx", "xcoord", "xcoordinate", "xm", "pointsmxyz0"),
    "y": ("y", "points1", "pointy", "posy", "positiony", "ycoord", "ycoordinate", "ym", "pointsmxyz1"),
    "z": ("z", "points2", "pointz", "posz", "positionz", "zcoord", "zcoordinate", "zm", "pointsmxyz2"),
    "intensity": ("intensity", "intensities", "reflectivity", "reflectance", "remission", "i", "signal", "amplitude"),
    "ring": ("ring", "ringid", "ringindex", "ringnumber", "laserid", "lasernumber", "channel", "line", "layer", "beam"),
}


def standard_names(names: Sequence[str]) -> list[str | None]:
    """Each name as a `Cloud` has it, or None for padding and repeats."""
    plain = [_plain(name) for name in names]
    found: list[str | None] = [name if plain[k] and name not in names[:k] else None for k, name in enumerate(names)]
    for standard, aliases in _ALIASES.items():
        if standard not in names and (alias := next((alias for alias in aliases if alias in plain), None)):
            found[plain.index(alias)] = standard
    return found


def _plain(name: str) -> str:
    """`Scalar_Intensity`, `//X` and `x [m]` become `intensity`, `x` and `x`."""
    return re.sub(r"^scalar_|[\[(]\s*(m|meters?|metres?)\s*[\])]|[\W_]", "", name.lower())
