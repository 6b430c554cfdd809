"""For plug-ins."""

from backsaw.machine.options import Options, apply_features

__all__ = ["Options", "apply_features"]
