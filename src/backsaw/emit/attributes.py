"""Build attributes, in the form that several processor supplements share."""

from __future__ import annotations

from collections.abc import Sequence

from backsaw.emit.output import Output, Section, uleb128


def write_attributes(out: Output, section: Section, vendor: str, attributes: Sequence[tuple[int, int | str]]) -> None:
    """For an object. Each attribute is a tag with a number or a string, and holds for the whole file."""
    body = b"".join(
        [
            uleb128(tag) + (value.encode() + b"\0" if isinstance(value, str) else uleb128(value))
            for tag, value in attributes
        ]
    )
    previous = out.section
    out.switch(section)
    out.raw(b"A")
    out.integer(4 + len(vendor) + 1 + 5 + len(body), 4)
    out.raw(vendor.encode() + b"\0\x01")
    out.integer(5 + len(body), 4)
    out.raw(body)
    out.switch(previous)
