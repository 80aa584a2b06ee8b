"""What the end-to-end tests are written with. tests/README.md is the guide."""

from .net import Address, format_address, parse_address
from .paths import BUILD, DATA, MIDLANE, ROOT
from .wait import TIMEOUT, wait_until

__all__ = [
    "Address", "BUILD", "DATA", "MIDLANE", "ROOT", "TIMEOUT",
    "format_address", "parse_address", "wait_until",
]
