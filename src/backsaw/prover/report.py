"""An audit's findings as a grid: in text, and as a page that needs no other file and no script."""

import shlex
from collections import Counter
from html import escape

from backsaw.prover.audit import Compiler, Finding

# From the gravest, each with its mark and its meaning.
STATUSES = {
    "refuted": ("X", "refuted"),
    "undecided": ("?", "undecided"),
    "rejected": ("!", "rejected by the compiler"),
    "runtime": ("c", "left to the runtime"),
    "proved": (".", "proved"),
}
_STYLE = """
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif }
body { margin: 1.5rem calc(min(40rem, 45vw) + 2.5rem) 1.5rem 1.5rem }
h1 { font-size: 1.3rem } h2 { font-size: 1.1rem } h3 { font-size: 1rem; margin-bottom: .3rem }
table { border-collapse: collapse }
th { text-align: left; font-weight: 500; white-space: nowrap } th, td { padding: .3rem .6rem .3rem 0 }
tr { border-top: 1px solid #8884; vertical-align: top }
td div { display: flex; flex-wrap: wrap; gap: 2px; max-width: 9rem }
td a, i { width: 1rem; height: 1rem; border-radius: 2px; display: inline-block; text-align: center;
  font: bold 11px/1rem monospace; color: #fff; text-decoration: none }
a:focus { outline: 2px solid CanvasText }
.refuted { background: #c62828 } .undecided { background: #b26a00 } .rejected { background: #6a4c93 }
.runtime { background: #78858f } .proved { background: #2e7d52 }
section { display: none; position: fixed; inset: 0 0 0 auto; width: min(40rem, 45vw); padding: 0 1rem; overflow: auto;
  background: Canvas; border-left: 1px solid #8886 }
section:target, #hint { display: block }
pre { font-size: 13px; background: #8881; padding: .6rem; white-space: pre-wrap; margin: .3rem 0 }
mark { background: #c6282840; color: inherit }
"""


def _grid(findings: list[Finding]) -> tuple[list[int], dict[str, dict[int, list[Finding]]]]:
    widths = sorted({finding.cell.width for finding in findings} - {0}) or [0]
    rows: dict[str, dict[int, list[Finding]]] = {}
    for finding in findings:
        row = rows.setdefault(finding.cell.operation, {width: [] for width in widths})
        row[finding.cell.width or widths[0]].append(finding)
    return widths, rows


def _tally(findings: list[Finding]) -> list[tuple[str, int]]:
    counts = Counter(finding.status for finding in findings)
    return [(status, counts[status]) for status in STATUSES if counts[status]]


def _reason(finding: Finding) -> str:
    return finding.result.reason if finding.result else finding.error


def as_text(findings: list[Finding]) -> str:
    widths, rows = _grid(findings)
    table = [["", *(f"i{width}" if width else "" for width in widths)]]
    for operation, row in rows.items():
        tallies = (" ".join(f"{n} {status}" for status, n in _tally(group)) for group in row.values())
        table.append([operation, *tallies])
    sizes = [max(map(len, column)) + 2 for column in zip(*table, strict=True)]
    lines = ["".join(text.ljust(size) for text, size in zip(row, sizes, strict=True)).rstrip() for row in table]
    for status in ("refuted", "undecided", "rejected"):
        reasons: dict[str, list[Finding]] = {}
        for finding in findings:
            if finding.status == status:
                reasons.setdefault(_reason(finding), []).append(finding)
        lines += [""] * bool(reasons)
        lines += [f"{len(group)} {status}, such as {group[0].cell}: {reason}" for reason, group in reasons.items()]
    if refuted := next((finding for finding in findings if finding.status == "refuted"), None):
        lines += ["", str(refuted.result)]
    totals = ", ".join(f"{count} {STATUSES[status][1]}" for status, count in _tally(findings))
    return "\n".join([*lines, "", f"{len(findings)} cells: {totals}"])


def _link(finding: Finding) -> str:
    title, mark = escape(f"{finding.cell}: {finding.status}"), STATUSES[finding.status][0].strip(".")
    return f'<a class="{finding.status}" href="#{finding.cell.name}" title="{title}" aria-label="{title}">{mark}</a>'


def _section(finding: Finding, compiler: Compiler) -> str:
    result, reason = finding.result, _reason(finding)
    parts = [f"<h2>{escape(str(finding.cell))}</h2>"]
    parts.append(f"<p><b>{STATUSES[finding.status][1].capitalize()}</b>{escape(reason and ': ' + reason)}</p>")
    if result:
        parts += [f"<p>Note: {escape(note)}</p>" for note in result.notes]
        if result.counterexample:
            parts.append(f"<h3>Counterexample</h3><pre>{escape(str(result.counterexample))}</pre>")
        if result.code:
            lines = (
                f"<mark>{escape(str(line))}</mark>" if line.at_fault else escape(str(line)) for line in result.code
            )
            parts.append("<h3>Code</h3><pre>{}</pre>".format("\n".join(lines)))
    files = {compiler.file: finding.source, "cell.ll": finding.spec}
    script = "".join(f"cat > {name} <<'END'\n{text}END\n" for name, text in files.items())
    script += f"{shlex.join(compiler.command)}\nbacksaw verify cell.ll cell.o"
    script += compiler.features and " " + shlex.quote(f"-mattr={compiler.features}")
    parts.append(f"<h3>Reproducer</h3><pre>{escape(script)}</pre>")
    return f'<section id="{finding.cell.name}">{"".join(parts)}</section>'


def as_html(findings: list[Finding], compiler: Compiler) -> str:
    widths, rows = _grid(findings)
    legend = (f'<i class="{s}">{STATUSES[s][0].strip(".")}</i> {n} {STATUSES[s][1]}' for s, n in _tally(findings))
    lines = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        f"<title>Atomics on {escape(compiler.triple)}</title><style>{_STYLE}</style>",
        f"<h1>Atomics on {escape(compiler.triple)}</h1><p><code>{escape(shlex.join(compiler.words))}</code></p>",
        f"<p>{' &emsp; '.join(legend)}</p>",
        "<table><tr><th>" + "".join(f"<th>i{width}" for width in widths if width),
    ]
    for operation, row in rows.items():
        groups = (f"<td><div>{''.join(map(_link, group))}</div>" for group in row.values())
        lines.append(f"<tr><th>{operation}{''.join(groups)}")
    lines.append(
        '</table><section id="hint"><p>Each square is one ordering with one kind of operand. Choose one.</section>'
    )
    return "\n".join([*lines, *(_section(finding, compiler) for finding in findings), "</html>\n"])
