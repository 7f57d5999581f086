"""A real TeX engine sets the tables."""

import subprocess
from pathlib import Path

from builders import MY_METHOD, run, study
from headstart.report.formats import as_latex
from headstart.report.sheet import Bold, Sheet, Underlined

DOCUMENT = r"""\documentclass[twocolumn]{article}
\usepackage{booktabs,graphicx}
\begin{document}
See Table~\ref{tab:mine}.
%s
\end{document}
"""
HOSTILE = r"[a] 5% & $x_1^2$ #{~} \input{nothing} <|> -- é α"


def test_every_kind_of_table_compiles_and_fits_the_page(workdir):
    Path("mine.py").write_text(MY_METHOD)
    methods = ["none", "tred", "tred-", "mine.py"]
    content = study(methods=methods, seeds=2, checkpoints="all", select=True, spc=[4, "20%"])
    content["experiments"]["main"]["alpha"] = {"tred": 1, "tred-": 1e30}
    kinds = ("accuracy", "ablation", "source_epochs", "risks", "verdicts", "ranking", "regret")
    content["tables"] = {f"of_{kind}": {"kind": kind, "experiments": "main"} for kind in kinds}
    content["tables"]["mine"] = {"experiments": "main", "marks": "best", "versus": "mine.py"}
    content["tables"]["mine"] |= {"width": "column", "label": "tab:mine", "caption": HOSTILE}
    run(content, *content["tables"])
    signs = [
        [HOSTILE, "A", "B"],
        [HOSTILE, Bold("−1 ± 2 † ↓"), Underlined("– ≈ • ◦")],
        ["*", "", ""],
    ]
    Path("signs.tex").write_text(as_latex(Sheet(signs, "", None), "tab:signs", "6cm", {}))
    files = ["signs", *(f"results/mini/tables/{name}" for name in content["tables"])]
    Path("paper.tex").write_text(DOCUMENT % "\n".join(rf"\input{{{file}}}" for file in files))
    for _ in range(2):  # the second finds the reference
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
        made = subprocess.run(command, capture_output=True, text=True, errors="replace")
        assert made.returncode == 0, made.stdout
    assert r"Overfull \hbox" not in made.stdout
    assert "undefined" not in made.stdout
    text = subprocess.check_output(["pdftotext", "paper.pdf", "-"], text=True)
    assert "Cos-λ" in text
    assert r"\input{nothing}" in text
