"""`nsenv reproduce`."""

from pathlib import Path
from typing import Annotated

import typer


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 500 else f"{value:.3f}"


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
        experiment, cells = EXPERIMENTS[name], findings.set_index("setting").map(_number)
        if "low" in cells:
            cells.insert(1, "95% interval", cells.pop("low") + " to " + cells.pop("high"))
        columns = [Column(header, justify="right") for header in cells]
        table = Table("setting", *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for row in cells.itertuples():
            table.add_row(*row)
        console.print(experiment.title, style="bold")
        console.print(table)
        console.print(experiment.legend, experiment.verdict(findings), end="\n\n")
    console.print(f"Figures and tables are in {out}", soft_wrap=True)
