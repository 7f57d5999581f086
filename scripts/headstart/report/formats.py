"""A sheet as CSV, Markdown and LaTeX, in all of which users' text stays text."""

import re
import unicodedata
from collections.abc import Callable, Mapping

import pandas as pd

from headstart.report.sheet import AVERAGE, Bold, Sheet, Underlined
from headstart.storage import spreadsheet_text


def _greek(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    return rf"$\{name.capitalize() if letter.isupper() else name}$"


_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # which may follow a line break
    **{letter: _greek(letter) for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': "''", "`": "{}`"},
    **{"±": r"$\pm$", "†": r"$\dagger$", "–": "--", "−": "$-$", "↓": r"$\downarrow$"},
    **{"≈": r"$\approx$", "•": r"$\bullet$", "◦": r"$\circ$", "\n": " "},
}


def _in_latex(text: str) -> str:
    return "-{}-".join(part.translate(str.maketrans(_LATEX)) for part in text.split("--"))


def _in_markdown(text: str) -> str:
    return re.sub(r"([\\|*_`<$&~]|(?<=\])\()", r"\\\1", text)


def _lines(
    grid: list[list[str]],
    escape: Callable[[str], str],
    maths: Mapping[str, str],
    styles: Mapping[type, str],
    separator: str,
) -> list[str]:
    def written(cell: str) -> str:
        parts = re.split(r"(\$[^$]*\$)", maths[cell]) if cell in maths else [cell]
        text = "".join(part if place % 2 else escape(part) for place, part in enumerate(parts))
        return styles.get(type(cell), "%s") % text

    return [separator.join(map(written, row)) for row in grid]


def as_markdown(sheet: Sheet) -> str:
    styles: dict[type, str] = {Bold: "**%s**", Underlined: "<ins>%s</ins>"}
    header, *rows = _lines(sheet.grid, _in_markdown, {}, styles, " | ")
    rule = " | ".join([":--", *["--:"] * (len(sheet.grid[0]) - 1)])
    table = "".join(f"| {line} |\n" for line in (header, rule, *rows))
    return f"{table}\n{_in_markdown(sheet.caption)}\n"


def as_csv(numbers: pd.DataFrame, float_format: str | None = None) -> str:
    safe = numbers.map(lambda cell: spreadsheet_text(cell) if isinstance(cell, str) else cell)
    return safe.to_csv(index=False, lineterminator="\n", float_format=float_format)


def as_latex(sheet: Sheet, label: str, width: str, maths: Mapping[str, str]) -> str:
    """`maths` has the titles that ask for it, by their plain forms."""
    styles: dict[type, str] = {Bold: r"\textbf{%s}", Underlined: r"\underline{%s}"}
    header, *rows = (f"{line} \\\\" for line in _lines(sheet.grid, _in_latex, maths, styles, " & "))
    if sheet.grid[-1][0] == AVERAGE:
        rows.insert(-1, r"\midrule")
    float_name = "table*" if width == "page" else "table"
    most = r"\linewidth" if width.isalpha() else width
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}",
        rf"\begin{{{float_name}}}",
        r"\centering",
        rf"\caption{{{_in_latex(sheet.caption)}}}",
        rf"\label{{{label}}}",
        r"\smallskip",
        rf"\resizebox{{\ifdim\width>{most} {most}\else\width\fi}}{{!}}{{%",
        rf"\begin{{tabular}}{{l{'r' * (len(sheet.grid[0]) - 1)}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        *(r"\end{tabular}}", rf"\end{{{float_name}}}"),
    ]
    return "\n".join(lines) + "\n"
