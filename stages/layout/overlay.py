"""Fill the gaps of a rosette's picture of the bed from the frames before.

In one frame its petals cover about half of the bed, and a rail may lie in a gap for all its length. Rails and bed run
along the track, so they look the same from one frame to the next, and no speed is needed to lay them over each other.
"""

from collections import deque
from dataclasses import replace

import numpy as np

from ..core.axis import Z
from ..core.images import RangeImage
from ..core.scan_layout import ScanLayout

EARLIER_FRAMES = 2  # over more, the car's sway blurs the rails
REACH_M = 45.0  # as far as rails show. Beyond, the petals overlap
UNDER_SENSOR_M = 0.5  # the bed is at least this far under any sensor


class BedOverlay:
    def __init__(self, layout: ScanLayout) -> None:
        self._is_needed = layout.revisits
        self._earlier: deque[RangeImage] = deque(maxlen=EARLIER_FRAMES)

    def fill(self, image: RangeImage) -> RangeImage:
        """For finding the track only: whatever does not run along it would stand in the wrong place."""
        if not self._is_needed:
            return image
        near, xyz = image.near.copy(), image.xyz.copy()
        for earlier in self._earlier:
            gap = earlier.valid & (near == 0)
            np.copyto(near, earlier.near, where=gap)
            np.copyto(xyz, earlier.xyz, where=gap)
        on_bed = image.valid & (image.near < REACH_M) & (image.xyz[Z] < -UNDER_SENSOR_M)
        self._earlier.appendleft(replace(image, near=image.near.copy(), xyz=image.xyz.copy(), valid=on_bed))
        return replace(image, near=near, far=np.maximum(near, image.far), xyz=xyz, valid=near > 0)
