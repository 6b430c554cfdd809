"""The plug-in that `backsaw run --simulate` loads after the user's."""

from collections.abc import Callable
from contextvars import Context

from backsaw import targets
from backsaw.machine.passes import Addition
from backsaw.machine.target import Target
from backsaw.meanings.stand_ins import simulate
from backsaw.mir.ops import WITNESS, Op
from backsaw.plugins.loader import is_running_plugin


def extend(target: Target) -> None:
    """A rule or a pass may declare an instruction as it runs, so declarations are watched then too."""
    options, added = target.options, set(target.plugin_ops)
    users = options._replace(plugins=options.plugins[:-1], plugin_sources=options.plugin_sources[:-1])

    def note(declared: object) -> None:
        if isinstance(declared, Op) and is_running_plugin(users):
            added.add(declared)

    def watch(witness: Callable[[object], None] | None) -> None:
        WITNESS.set(witness)

    target.additions.insert(0, Addition("translate", lambda function: watch(note), "watch", keeps_uses=True))
    plain = Context().run(targets.build, options._replace(plugins=(), plugin_sources=()))  # which nobody witnesses
    simulate(target, plain, added)
    target.add_pass("call-sites", lambda function: watch(None), "stop-watching", keeps_uses=True)
