"""Draws ratios to llc-22 as an SVG of bars: a row for each target, a panel for each measure."""

from html import escape

LABELS, PANEL, BAR, ROW, TOP = 96, 176, 126, 22, 56
BETTER, WORSE, INK = "#2b7a78", "#c8763c", "#222"


def text(x, y, content, attributes=""):
    return f'<text x="{x:.0f}" y="{y}" {attributes}>{escape(content)}</text>'


def svg(title, measures, rows):
    """`rows` gives each target's ratios, in the order of `measures`."""
    width, bottom = LABELS + PANEL * len(measures), TOP + ROW * len(rows)
    scale = BAR / max(1, *(ratio for ratios in rows.values() for ratio in ratios))
    shapes = [f'<rect width="{width}" height="{bottom + 26}" fill="white"/>', text(8, 20, title, 'font-weight="bold"')]
    shapes += [text(LABELS - 8, TOP + ROW * row + 14, name, 'text-anchor="end"') for row, name in enumerate(rows)]
    for panel, measure in enumerate(measures):
        left = LABELS + PANEL * panel
        shapes += [text(left, TOP - 10, measure), text(left + scale, bottom + 16, "llc-22", 'text-anchor="middle"')]
        for row, ratios in enumerate(rows.values()):
            ratio, top = ratios[panel], TOP + ROW * row
            colour = BETTER if ratio <= 1 else WORSE
            shapes.append(f'<rect x="{left}" y="{top + 2}" width="{ratio * scale:.1f}" height="16" fill="{colour}"/>')
            shapes.append(text(left + max(ratio, 1) * scale + 5, top + 14, f"{ratio:.2f}"))
        shapes.append(f'<path d="M{left + scale:.1f} {TOP - 2}V{bottom + 2}" stroke="{INK}"/>')
    size = f'width="{width}" height="{bottom + 26}" viewBox="0 0 {width} {bottom + 26}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12" fill="{INK}">'
    return "\n".join([opening, *shapes, "</svg>\n"])
