"""Plain values as one word of a command line, which needs no quoting."""

import base64
import json
import zlib
from typing import Any


def pack(value: object) -> str:
    """Turn values that JSON can hold into one word."""
    return base64.b32encode(zlib.compress(json.dumps(value).encode())).decode()


def unpack(word: str) -> Any:
    """Undo `pack`."""
    return json.loads(zlib.decompress(base64.b32decode(word)))
