"""Tables as CSV, Markdown and LaTeX. Names that users chose stay text in each."""

from __future__ import annotations

import re
from collections.abc import Iterable

import pandas as pd

from nsenv.benchmark.report.tables import NOTHING, Table

_LATEX = str.maketrans(
    {
        **{character: "\\" + character for character in "&%$#_{}"},
        **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
        **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
        **{"[": "{[}", "]": "{]}", "*": "{*}"},  # after a line break they would be its arguments
        **{NOTHING: "--", "−": "$-$", "µ": r"$\mu$"},
    }
)


def _one_line(text: str) -> str:
    return " ".join(text.split())


def as_csv(frame: pd.DataFrame) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return str(frame.replace(r"^(\s*[=+\-@]|[\t\r])", r"'\1", regex=True).to_csv(index=False))


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", _one_line(text))


def markdown_rows(table: Table) -> str:
    header, *body = ([*map(_markdown, row)] for row in [tuple(table.columns), *table.rows])
    rule = ["---" if is_words else "--:" for is_words in table.is_words]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *body])


def as_markdown(tables: Iterable[Table]) -> str:
    blocks = []
    for table in tables:
        title, notes = _markdown(table.title), _markdown(" ".join(table.notes))
        blocks.append(f"## {title}\n\n{markdown_rows(table)}\n\n{notes}\n")
    return "\n".join(blocks)


def _latex(text: str) -> str:
    return _one_line(text).translate(_LATEX)


def as_latex(tables: Iterable[Table]) -> str:
    lines = ["% Needs \\usepackage{booktabs}."]
    for table in tables:
        header, *body = (
            " & ".join(map(_latex, row)) + r" \\" for row in [tuple(table.columns), *table.rows]
        )
        alignment = "".join("l" if is_words else "r" for is_words in table.is_words)
        caption = _latex(" ".join([f"{table.title}.", *table.notes]))
        lines += ["", r"\begin{table}", r"\centering\small", rf"\caption{{{caption}}}"]
        lines += [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule", *body]
        lines += [r"\bottomrule", r"\end{tabular}", r"\end{table}"]
    return "\n".join(lines) + "\n"
