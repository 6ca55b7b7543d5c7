"""Telling what a file is: by its first bytes where the format has a mark, and else by its name."""

import re
from pathlib import Path

METADATA = "metadata.yaml"  # of a ROS 2 bag
LIDAR_FOLDER = "velodyne|lidar|ouster|hesai|livox|point|cloud|scan|pcd"

# In order of preference, for a folder that holds the same frames in two formats.
FRAME_SUFFIXES = {
    ".cdr": "CDR",
    ".pcd": "PCD",
    ".ply": "PLY",
    ".bin": "KITTI or nuScenes .bin",
    ".npy": "NumPy",
    ".las": "LAS",
    ".laz": "LAS",
} | dict.fromkeys((".xyz", ".xyzi", ".xyzn", ".xyzrgb", ".pts", ".asc", ".csv", ".tsv", ".txt"), "text")

_BAG_NAME = re.compile(r"\.(bag|bag\.active|db3|mcap)(\.zstd?)?$", re.I)
_MARKS = {
    "bag": rb"#ROSBAG|SQLite format 3|\x89MCAP|\x28\xb5\x2f\xfd",
    "packets": rb"\xd4\xc3\xb2\xa1|\xa1\xb2\xc3\xd4|\x4d\x3c\xb2\xa1|\xa1\xb2\x3c\x4d|\x0a\x0d\x0d\x0a",
    "Livox packets": rb"livox_tech",
    "archive": rb"PK\x03\x04|\x1f\x8b\x08[\x00\x08]|BZh\d1AY|\xfd7zXZ|7z\xbc\xaf",
    "PCD": rb"(\xef\xbb\xbf)?(# \.PCD|(#[^\n]*\n)*(VERSION [\d.]+\s+)?(FIELDS|COLUMNS) )",
    "PLY": rb"ply[\r\n]",
    "LAS": rb"LASF",
    "NumPy": rb"\x93NUMPY",
    "CDR": rb"\x00\x01\x00[\x00-\x03](?s:.{8})[\x00-\xff]\x00\x00\x00",
}


def has_bag_name(name: str) -> bool:
    return _BAG_NAME.search(name) is not None


def has_capture_name(name: str) -> bool:
    return name.lower().endswith((".pcap", ".pcapng"))


def file_format(path: Path) -> str:
    """`bag`, `packets`, `archive`, or a value of `FRAME_SUFFIXES`."""
    return _marked(path) or (
        "bag" if has_bag_name(path.name) else "packets" if has_capture_name(path.name) else frame_format(path)
    )


def frame_format(path: Path) -> str:
    if (marked := _marked(path)) in FRAME_SUFFIXES.values():
        return str(marked)
    return FRAME_SUFFIXES.get(path.suffix.lower(), "text")


def _marked(path: Path) -> str | None:
    try:
        with path.open("rb") as file:
            start = file.read(256)
    except OSError:  # reading it will say why
        return None
    return next((name for name, mark in _MARKS.items() if re.match(mark, start)), None)
