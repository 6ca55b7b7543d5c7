"""Bytes to text, for the files that people write or export."""

import json


def decode(content: bytes) -> str:
    """UTF-8 or UTF-16. Any other byte, such as a Windows-1252 letter in a title, stays as its escape: `\\xfc`."""
    return content.decode(json.detect_encoding(content), "backslashreplace")
