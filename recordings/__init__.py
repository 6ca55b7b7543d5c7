"""Reading and writing recorded drives: `for cloud in open_drive(path)`."""

from .drive import Drive, open_drive
from .writer import DriveWriter

__all__ = ["Drive", "DriveWriter", "open_drive"]
