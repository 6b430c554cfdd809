"""What the vector passes tell one another."""


class State:
    """Of one function."""

    def __init__(self) -> None:
        self.is_used = False
        self.keeps_saved = False  # it follows the vector calling convention
        self.frame_flags: tuple[bool, bool] | None = None  # as they were, while the frame stands ready for spills
