"""The plug-in that `backsaw run --simulate` loads after the user's."""

from backsaw import targets
from backsaw.machine.target import Target
from backsaw.meanings.stand_ins import simulate


def extend(target: Target) -> None:
    simulate(target, targets.build(target.options._replace(plugins=(), plugin_sources=())))
