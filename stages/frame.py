"""One frame, as the sensor's front end hands it to the stages that find the track."""

from dataclasses import dataclass

from .core.images import Lamina, RangeImage
from .core.scan_layout import ScanLayout
from .echoes.solids import Solids
from .layout.facing import Facing


@dataclass(frozen=True, slots=True)
class Frame:
    """The arrays may be the backend's own buffers, which the next frame overwrites."""

    solids: Solids
    lamina: Lamina
    layout: ScanLayout
    facing: Facing
    track_image: RangeImage  # the solids, with the gaps that a rosette leaves on the bed filled from earlier frames

    @property
    def image(self) -> RangeImage:
        """The returns of solid things only."""
        return self.solids.image
