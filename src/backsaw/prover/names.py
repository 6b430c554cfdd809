"""How the IR's names read in an object's symbol table."""

from backsaw.ir.module import Global


def decoded(name: str) -> str:
    """The parser keeps a character for each byte, and the object's names are read as UTF-8."""
    return name.encode("latin-1").decode(errors="replace")


def symbol_name(named: Global) -> str:
    """A first byte of 1 only says that the name is not to be mangled."""
    return decoded(named.name.removeprefix("\1"))
