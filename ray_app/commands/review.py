"""`epiqal review`"""

from typing import Annotated

import typer

from epiqal.errors import UserError
from epiqal.storage import Location
from ray_app.console import results


def review(
    run: Annotated[str, typer.Argument(help="A run folder, or a copy of one.")],
    sample: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Measure the error rate on N accepted items instead.")
    ] = None,
    summary: Annotated[
        bool, typer.Option("--summary", help="With --sample: print the results so far and stop.")
    ] = False,
    merge: Annotated[
        str | None, typer.Option(metavar="COPY", help="Take in the reviews made in a copy, and stop.")
    ] = None,
    host: Annotated[str, typer.Option(help="Any address but loopback needs a token, which is printed.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8642,
) -> None:
    """Open a web page on which people decide the doubtful options."""
    from epiqal.review.queue import ReviewQueue
    from epiqal.review.sample import SampleReview
    from epiqal.review.store import merge_reviews
    from ray_app.review.server import serve
    from ray_app.review.summary import show_summary

    folder = Location.of(run)
    if summary and sample is None:
        raise UserError("--summary goes with --sample N")
    if merge:
        results.print(f"{merge_reviews(Location.of(merge), folder)} new records were taken in.")
    elif sample is None:
        serve(ReviewQueue(folder), host, port)
        results.print("Run the same `epiqal build` command again to apply the decisions.")
    else:
        measured = SampleReview(folder, sample)
        if not summary:
            serve(measured, host, port)
        show_summary(measured.summary())
