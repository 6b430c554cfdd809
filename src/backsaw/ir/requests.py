"""What a module asks for besides its instructions. The parser notes it, and `backsaw.requests` judges it."""

from __future__ import annotations

from typing import Final

ATTRIBUTE: Final = "attribute"
BUNDLE: Final = "operand bundle"
COMDAT: Final = "comdat kind"
CONVENTION: Final = "calling convention"
KEYWORD: Final = "keyword"
METADATA: Final = "metadata"
MODULE_FLAG: Final = "module flag"

# By kind and spelling, the position where each is first made.
Requests = dict[tuple[str, str], int]


def spelled(name: str, value: str) -> str:
    return f"{name}={value}" if value else name
