"""A table as Markdown and as LaTeX, with every cell kept as text."""

import re
from collections.abc import Callable

from headstart.report.sheet import Bold

AVERAGE = "Average"
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"±": r"$\pm$", "†": r"$\dagger$", "–": "--", "[": "{[}", "]": "{]}"},
    **{"−": "$-$", "↓": r"$\downarrow$", "<": r"\textless{}", ">": r"\textgreater{}"},
}


def _lines(
    grid: list[list[str]], escape: Callable[[str], str], bold: str, separator: str
) -> list[str]:
    return [
        separator.join(
            bold % escape(cell) if isinstance(cell, Bold) else escape(cell) for cell in row
        )
        for row in grid
    ]


def as_markdown(grid: list[list[str]], caption: str) -> str:
    header, *rows = _lines(
        grid, lambda text: re.sub(r"([\\|*_`<])", r"\\\1", text), "**%s**", " | "
    )
    rule = " | ".join([":--", *["--:"] * (len(grid[0]) - 1)])
    return "".join(f"| {line} |\n" for line in (header, rule, *rows)) + f"\n{caption}\n"


def as_latex(grid: list[list[str]], caption: str) -> str:
    def escape(text: str) -> str:
        return text.translate(str.maketrans(_LATEX))

    header, *rows = (f"{line} \\\\" for line in _lines(grid, escape, r"\textbf{%s}", " & "))
    if grid[-1][0] == AVERAGE:
        rows.insert(-1, r"\midrule")
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}",
        r"\begin{table*}",
        r"\centering",
        rf"\caption{{{escape(caption)}}}",
        r"\smallskip",
        r"\resizebox{\ifdim\width>\textwidth\textwidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{l{'r' * (len(grid[0]) - 1)}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        *(r"\end{tabular}}", r"\end{table*}"),
    ]
    return "\n".join(lines) + "\n"
