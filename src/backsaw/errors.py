"""The errors that Backsaw reports."""


class _Located(Exception):
    """`line` and `column` count from 1; 0 means no one place is at fault."""

    severity = ""

    def __init__(self, message: str, file: str = "", line: int = 0, column: int = 0) -> None:
        super().__init__(message, file, line, column)
        self.message = message
        self.file = file
        self.line = line
        self.column = column

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}:{self.column}" if self.line else self.file or "backsaw"
        return f"{place}: {self.severity}: {self.message}"


class CompileError(_Located):
    """Input that cannot be compiled."""

    severity = "error"


class CompileWarning(_Located, UserWarning):
    """A request that has no effect, or a fact that the input asked to be told."""

    severity = "warning"


class Unsupported(Exception):
    """Raised where the place in the source is not known; the pipeline adds it and raises `CompileError`."""


class CheckFailed(Exception):
    """A checker found a fault in Backsaw's own work."""
