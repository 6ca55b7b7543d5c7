"""One frame as the page draws it: the result, and its images, packed small. page/scene.js reads this."""

import base64
import zlib
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ...pipeline import Pipeline, Result
from ...stages.core.arrays import F32, U8, Mask
from ...stages.core.scan_layout import ScanLayout

NEAREST_M = 0.04  # nearer than any valid return
STEPS_AN_E_FOLD = 1000  # ranges are kept to 0.05 %; finer steps would only store the sensor's noise
AIM_STEP_DEG = 0.01  # a return's direction from the middle of its cell: 2 cm of error at 200 m


@dataclass(frozen=True, slots=True)
class Picture:
    """A copy of the pipeline's images, which its next step would overwrite. Taking it is cheap; packing is not."""

    layout: ScanLayout
    xyz: F32
    valid: Mask
    contrast: F32

    @classmethod
    def take(cls, result: Result, pipeline: Pipeline) -> Self | None:
        """None if the result was not made from an image."""
        view = pipeline.view
        layout = pipeline.layout
        if result.frame is None or view is None or layout is None:
            return None
        return cls(layout, view.image.xyz.copy(), view.image.valid.copy(), view.lamina.on.copy())

    def pack(self) -> dict[str, Any]:
        """A byte for each cell (0 never fires, 1 no return, 2 a return), then five planes of a byte for each return."""
        azimuth_deg = np.degrees(self.layout.azimuth_rad.mean(axis=0), dtype=np.float32)
        elevation_deg = np.degrees(self.layout.elevation_rad, dtype=np.float32)
        x, y, z, contrast, cell_azimuth_deg, cell_elevation_deg = (
            image[self.valid]
            for image in np.broadcast_arrays(*self.xyz, self.contrast, azimuth_deg, elevation_deg[:, None])
        )
        level_m = np.sqrt(x * x + y * y)
        range_m = np.sqrt(x * x + y * y + z * z)
        steps = np.rint(np.log(np.maximum(range_m / NEAREST_M, 1)) * STEPS_AN_E_FOLD).astype(np.uint16)
        planes = (
            steps >> 8,
            steps & 0xFF,
            # Contrast times range is the share by which a ray is nearer than its surround, alike at every distance.
            np.sqrt(np.minimum(contrast * range_m, 1)) * 255,
            _aim(np.degrees(np.arctan2(y, x)) - cell_azimuth_deg),
            _aim(np.degrees(np.arctan2(z, level_m)) - cell_elevation_deg),
        )
        cells = (self.layout.fires | self.valid).astype(np.uint8) + self.valid
        # Neighbours are alike, so their differences are small; looking only for runs is then enough, and fast.
        changes = np.diff(np.array(planes, np.uint8).ravel(), prepend=np.uint8(0))
        packer = zlib.compressobj(strategy=zlib.Z_RLE)
        packed = packer.compress(cells.tobytes() + changes.tobytes()) + packer.flush()
        return {
            "azimuth_deg": azimuth_deg.astype(float).round(3).tolist(),
            "elevation_deg": elevation_deg.astype(float).round(3).tolist(),
            "has_rings": self.layout.has_rings,
            "nearest_m": NEAREST_M,
            "steps_an_e_fold": STEPS_AN_E_FOLD,
            "aim_step_deg": AIM_STEP_DEG,
            "rays": base64.b64encode(packed).decode(),
        }


def snapshot(result: Result, picture: Picture | None) -> dict[str, Any]:
    return {"result": result.to_dict(), "picture": picture.pack() if picture else None}


def _aim(off_deg: F32) -> U8:
    return np.rint(np.clip(off_deg / AIM_STEP_DEG, -127, 127)).astype(np.int8).view(np.uint8)
