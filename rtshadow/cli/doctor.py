"""`rtshadow doctor`."""

from typing import Annotated

import typer


def doctor(
    as_json: Annotated[bool, typer.Option("--json", description="Print the findings as JSON.")] = False,
) -> None:
    """Say what is installed, which device 'auto' takes and why, and how to mend what is missing.

    Exits with 1 only if no picture can be enhanced at all.
    """
    from rtshadow.diagnostics.doctor import examine

    report = examine()
    typer.echo(report.json() if as_json else report.text())
    if not report.works:
        raise typer.Exit(1)
