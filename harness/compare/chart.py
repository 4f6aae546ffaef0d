"""Draws the ratios in the tables of docs/performance.md."""

import math
from collections.abc import Iterator
from html import escape

from harness.compare.figures import read_verdict
from harness.paths import ROOT

_PAGE = ROOT / "docs/performance.md"
_CHART = ROOT / "docs/images/performance.svg"
_WIDTH, _ROW = 980, 17
# The place of 1x on the logarithmic axis, and the width of each power of ten.
_PARITY_X, _DECADE = 570, 125
_MET, _MISSED, _INK, _GRID = "#2a7f62", "#d1701c", "#222", "#ddd"


def _x(ratio: float) -> int:
    return round(_PARITY_X + _DECADE * math.log10(ratio))


def _text(x: int, y: int, text: str, attributes: str = "") -> str:
    return f'<text x="{x}" y="{y}" {attributes}>{escape(text)}</text>'


def _rows(page: str) -> Iterator[tuple[str, str, list[tuple[float, float]]]]:
    """Each row that compares with a peer: its section, workload, and ratios with their targets."""
    section = ""
    for line in page.splitlines():
        if line.startswith("## "):
            section = line.removeprefix("## ")
        elif line.startswith("|") and section != "Crossing protocols":
            workload, *cells = (cell.strip() for cell in line.strip("|").split("|"))
            if verdicts := list(filter(None, map(read_verdict, cells))):
                yield section, workload, verdicts


def draw(page: str) -> str:
    marks, y, last_section = [], 2 * _ROW, ""
    for section, workload, ((ratio, target), *cpu) in _rows(page):
        if section != last_section:
            y, last_section = y + 2 * _ROW, section
            marks.append(_text(10, y, section, 'font-weight="bold"'))
        y += _ROW
        left, right = sorted([_x(1), _x(ratio)])
        colour, note = (_MET, "") if ratio >= target else (_MISSED, ", missed")
        note += "".join(f"; CPU {got:g}x of {goal:g}x, missed" for got, goal in cpu if got < goal)
        marks += [
            _text(10, y, workload),
            f'<rect x="{left}" y="{y - 10}" width="{right - left}" height="11" fill="{colour}"/>',
            f'<path d="M{_x(target)} {y - 12}v15" stroke="{_INK}" stroke-width="2"/>',
            _text(max(right, _x(target)) + 6, y, f"{ratio:g}x{note}"),
        ]
    axis = [_text(10, _ROW, "How many times better than the fastest peer. A tick is the target.")]
    for ratio in (1, 2, 10, 100):
        axis.append(f'<path d="M{_x(ratio)} {3 * _ROW}V{y + 6}" stroke="{_GRID}"/>')
        axis.append(_text(_x(ratio), 3 * _ROW - 4, f"{ratio}x", 'text-anchor="middle"'))
    size = f'width="{_WIDTH}" height="{y + _ROW}"'
    style = f'font-family="sans-serif" font-size="12" fill="{_INK}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}><rect {size} fill="#fff"/>'
    return "\n".join([head, *axis, *marks, "</svg>\n"])


if __name__ == "__main__":
    _CHART.write_text(draw(_PAGE.read_text()))
