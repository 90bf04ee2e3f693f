"""`epiqal report`"""

from typing import Annotated

import typer

from epiqal.errors import UserError
from epiqal.roles import kind_of_run
from epiqal.storage import Location
from ray_app.console import results


def report(
    run: Annotated[
        str, typer.Argument(metavar="RUN", help="A build's or an evaluation's folder, or a benchmark file.")
    ],
    predictions: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="An evaluation's folder or a predictions file, if it is not inside RUN."),
    ] = None,
    out: Annotated[str | None, typer.Option(metavar="DIR", help="Write the report here instead of in RUN.")] = None,
) -> None:
    """Write one HTML file on a build, an evaluation or both, and its tables and charts for a paper."""
    from ray_app.report.source import Source
    from ray_app.report.writing import write_report

    place = Location.of(run)
    source = Source.of(place, Location.of(predictions) if predictions else None)
    if out is None and kind_of_run(place) is None:
        raise UserError(f"{place} is not a run folder: say where the report goes with --out")
    folder = Location.of(out) if out else place
    if folder.is_file():
        raise UserError(f"--out {folder} is a file, where a folder is needed")
    write_report(source, folder)
    results.print(f"The report is {folder / 'report.html'}", soft_wrap=True)
    results.print(f"Its tables, charts and methods sheet are in {folder / 'report-files'}", soft_wrap=True)
