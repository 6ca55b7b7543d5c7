"""Takes clouds. Gives the sensor's scan layout: where its rays point, and where each stands in a frame."""

from ..core.scan_layout import ScanLayout, SlotOrder

__all__ = ["ScanLayout", "SlotOrder"]
