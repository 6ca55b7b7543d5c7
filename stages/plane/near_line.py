"""The line near the train, from frame to frame: it starts only on plain rails, and is never that of an old mount."""

import math
from dataclasses import dataclass, field

import numpy as np

from ..core.arrays import F64
from ..core.errors import NoEvidence
from ..core.images import RangeImage
from .alignment import lay_through, new_alignment
from .ground import find_ground
from .mount import Mount, has_jumped, mount_of
from .rails import CLEAR_STRIPS, RIDGE_SIGMA, Rails, find_rails

KNOCKED_BY_RAD = (0.0, 0.16, -0.16, 0.32, -0.32)  # each search spans 0.1 to either side
CARRIED_M = 200.0  # without rails: longer than a level crossing, a washing plant or a flooded stretch
FAST_MPS = 25.0  # taken for that while the speed is unknown


@dataclass(slots=True)
class NearMemory:
    mount: Mount | None = None  # where the line last ran under the sensor
    mount_age_s: float = 0.0
    rails: Rails = field(default_factory=Rails)  # in the last frame; of no strength while the line is only carried on
    railless_m: float = 0.0
    vanished: bool = False  # the rails were lost at once, so the line may be that of another mount


class NearLine:
    def __init__(self, gauge_m: float, memory: NearMemory) -> None:
        self.line = new_alignment()
        self._gauge_m = gauge_m
        self._memory = memory

    def update(self, image: RangeImage, slope: float, run_m: float | None, dt_s: float) -> bool:
        """Fit `line` to the rails, if they show. Returns whether the mount has moved, or may have.

        Raises `NoEvidence` if no track may be claimed.
        """
        known = self._memory
        before, mount = known.rails, known.mount
        rails, anew = self._search(image, slope)
        known.mount_age_s += dt_s
        known.railless_m += FAST_MPS * dt_s if run_m is None else abs(run_m)
        # Snow, water or a train cover rails little by little. If they vanish at once, the sensor may have turned.
        was_clear = before.plain and before.strength >= CLEAR_STRIPS
        known.vanished = not rails.plain and (known.vanished or (was_clear and not rails.strength))
        if rails.plain or (rails.strength and mount and not known.vanished):
            known.rails, known.mount = rails, mount_of(self.line, None if anew else mount, dt_s)
            moved = mount is not None and has_jumped(mount, known.mount, known.mount_age_s)
            known.railless_m = known.mount_age_s = 0.0
            return moved
        known.rails = Rails()
        if mount is None or known.railless_m > CARRIED_M:
            raise NoEvidence("no_track")
        return known.vanished

    def carry_on(self, x_m: F64, values: F64) -> None:
        """Take the line (n, 3) that the surroundings gave, so that the rails are next sought along it."""
        lay_through(self.line, x_m, values, np.tile(RIDGE_SIGMA, (len(x_m), 1)))
        self._memory.mount = mount_of(self.line, self._memory.mount, 0.0)

    def _search(self, image: RangeImage, slope: float) -> tuple[Rails, bool]:
        """The rails, and whether it took a search of the whole view to find them."""
        known, mount = self._memory, self._memory.mount
        rails = find_rails(image, self._gauge_m, mount, self.line, slope)
        if rails.plain or mount is None or (rails.strength and not known.rails.plain):
            return rails, False
        ground, line = find_ground(image, None), new_alignment()
        slope = math.tan(math.radians(ground.pitch_deg)) if ground else mount.slope
        for turn_rad in KNOCKED_BY_RAD if known.rails.strength or known.vanished else KNOCKED_BY_RAD[:1]:
            if (elsewhere := find_rails(image, self._gauge_m, None, line, slope, mount.heading + turn_rad)).plain:
                self.line = line
                return elsewhere, True
        return rails, False
