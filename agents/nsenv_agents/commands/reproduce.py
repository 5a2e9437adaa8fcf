"""`nsenv reproduce`."""

import math
from pathlib import Path
from typing import Annotated

import typer


def _number(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.3f}"


def reproduce(
    out: Annotated[Path, typer.Option(help="Folder for the figures and tables.")] = Path(
        "runs/reproduction"
    ),
    quick: Annotated[bool, typer.Option("--quick", help="Fewer seeds and rounds.")] = False,
    jobs: Annotated[int, typer.Option(help="Number of processes.")] = 2,
    only: Annotated[
        list[str] | None,
        typer.Option(help="exponents, rules, convex or bursts. Repeat it for several."),
    ] = None,
) -> None:
    """Measure the claims of Chen, Wang and Wang (2019) and set them beside the theory."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    from nsenv_agents.reproduction import EXPERIMENTS, run

    console = Console(markup=False, highlight=False)
    for name, findings in run(out, quick, jobs, only or ()).items():
        numbers = ("measured", "95% interval", "theory")
        columns = [Column(header, justify="right", no_wrap=True) for header in numbers]
        title = EXPERIMENTS[name].title
        table = Table("setting", *columns, "note", title=title, box=box.SIMPLE_HEAD)
        for row in findings:
            interval = "" if math.isnan(row.low) else f"{row.low:.3f} to {row.high:.3f}"
            table.add_row(
                row.setting, _number(row.measured), interval, _number(row.theory), row.note
            )
        console.print(table)
    console.print(f"Figures and tables are in {out}", soft_wrap=True)
