"""Figures as rows of Markdown tables."""

from collections.abc import Iterable
from dataclasses import dataclass

from harness.scale.files import MB


@dataclass(frozen=True)
class Row:
    table: str
    label: str
    # By column heading.
    cells: dict[str, str]


def megabytes(count: float) -> str:
    return f"{count / MB:,.1f} MB"


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.1f} ms"


def verdict(is_met: bool) -> str:
    return "yes" if is_met else "**no**"


def print_tables(rows: Iterable[Row]) -> None:
    tables: dict[str, list[Row]] = {}
    for row in rows:
        tables.setdefault(row.table, []).append(row)
    for title, table in tables.items():
        headings = list(table[0].cells)
        lines = [[title, *headings], ["---"] + ["---:"] * len(headings)]
        lines += [[row.label, *row.cells.values()] for row in table]
        print("".join(f"| {' | '.join(line)} |\n" for line in lines))
