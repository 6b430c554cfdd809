"""An audit's findings as a grid: in text, and as a page that needs no other file."""

import shlex
from collections import Counter
from html import escape

from backsaw.prover import glossary
from backsaw.prover.audit import Compiler, Finding
from backsaw.prover.pages import evidence, page

# From the gravest, each with its mark and its meaning.
STATUSES = {
    "refuted": ("X", "refuted"),
    "undecided": ("?", "undecided"),
    "rejected": ("!", "rejected by the compiler"),
    "runtime": ("c", "left to the runtime"),
    "proved": (".", "proved"),
}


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


def _square(finding: Finding) -> str:
    title, mark = escape(f"{finding.cell}: {finding.status}"), STATUSES[finding.status][0].strip(".")
    return f'<a class="{finding.status}" href="#{finding.cell.name}" title="{title}" aria-label="{title}">{mark}</a>'


def _terms(meanings: dict[str, str]) -> str:
    return "<dl>{}</dl>".format("".join(f"<dt>{escape(term)}<dd>{escape(text)}" for term, text in meanings.items()))


def _reproducer(finding: Finding, compiler: Compiler, version: str) -> str:
    texts = {compiler.file: finding.source, "cell.ll": finding.spec}
    script = f"# {version}\n" + "".join(f"cat > {name} <<'END'\n{text}END\n" for name, text in texts.items())
    script += f"{shlex.join(compiler.command)}\nbacksaw verify cell.ll cell.o"
    return script + (compiler.features and " " + shlex.quote(f"-mattr={compiler.features}")) + "\n"


def _section(finding: Finding, compiler: Compiler, version: str) -> str:
    result, reason = finding.result, _reason(finding)
    parts = [f"<h2>{escape(str(finding.cell))}</h2>"]
    parts.append(f"<p><b>{STATUSES[finding.status][1].capitalize()}</b>{escape(reason and ': ' + reason)}</p>")
    if result:
        parts.append(evidence(result, glossary.meaning_of_input))
    parts.append(f"<h3>Reproducer</h3><pre>{escape(_reproducer(finding, compiler, version))}</pre>")
    words = " ".join([finding.cell.operation, *finding.cell.ordering.split(), finding.cell.operand])
    return f'<section id="{finding.cell.name}" data-terms="{words}">{"".join(parts)}</section>'


def as_html(findings: list[Finding], compiler: Compiler) -> str:
    widths, rows = _grid(findings)
    version = compiler.version()
    legend = (
        f'<span><i class="{status}">{STATUSES[status][0].strip(".")}</i> {count} {STATUSES[status][1]}</span>'
        for status, count in _tally(findings)
    )
    groups = {
        operation: "".join(f"<td><div>{''.join(map(_square, group))}</div>" for group in row.values())
        for operation, row in rows.items()
    }
    return page(
        "audit",
        title=f"Atomics on {escape(compiler.triple)}",
        triple=escape(compiler.triple),
        command=escape(shlex.join(compiler.words)),
        version=escape(version),
        legend="".join(legend),
        widths="".join(f"<th>{f'i{width}' if width else ''}" for width in widths),
        rows="\n".join(f"<tr><th>{operation}{squares}" for operation, squares in groups.items()),
        terms="".join(f"<h3>{heading}</h3>{_terms(terms)}" for heading, terms in glossary.TERMS.items()),
        sections="\n".join(_section(finding, compiler, version) for finding in findings),
    )
