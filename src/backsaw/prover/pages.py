"""What the pages of `audit` and `verify` share. Each needs no other file."""

from collections.abc import Callable
from html import escape
from importlib.resources import files
from string import Template

from backsaw import __version__
from backsaw.prover.results import Counterexample, Result


def page(name: str, title: str, **parts: str) -> str:
    """Fills in the body, the style and the script of this name, in the viewer's frame. `title` and `parts` are HTML."""
    return Template(_asset("frame.html", "explain")).substitute(
        title=title,
        style=_asset("frame.css", "explain") + _asset("common.css") + _asset(f"{name}.css"),
        body=Template(_asset(f"{name}.html")).substitute(parts, own_version=__version__),
        script=_asset(f"{name}.js"),
    )


def evidence(result: Result, meaning_of: Callable[[str], str]) -> str:
    """What stands under a verdict. `meaning_of` explains a line of the counterexample."""
    parts = [f"<p>Note: {escape(note)}</p>" for note in result.notes]
    if result.trusted:
        parts.append(f"<p>Trusted: what the plug-in says of {escape(', '.join(result.trusted))}</p>")
    if result.counterexample:
        parts.append(_counterexample(result.counterexample, meaning_of))
    if result.code:
        lines = (f"<mark>{escape(str(line))}</mark>" if line.at_fault else escape(str(line)) for line in result.code)
        parts.append("<h3>Code</h3><pre>{}</pre>".format("\n".join(lines)))
    return "".join(parts)


def _counterexample(example: Counterexample, meaning_of: Callable[[str], str]) -> str:
    values = {**example.inputs, "expected": example.expected, "actual": example.actual}
    rows = "".join(
        f"<tr><th>{escape(name)}<td><code>{value:#x}</code><td>{escape(meaning_of(name))}"
        for name, value in values.items()
        if value is not None
    )
    replay = example.replay and f"<p>{escape(example.replay[0].upper() + example.replay[1:])}.</p>"
    return f'<h3>Counterexample</h3><table class="example">{rows}</table>{replay}'


def _asset(name: str, folder: str = "prover") -> str:
    return files("backsaw").joinpath(folder, "assets", name).read_text("utf-8")
