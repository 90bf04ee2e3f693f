"""`epiqal fetch`"""

import re
from enum import StrEnum
from typing import Annotated

import typer

from epiqal.errors import EpiqalError, UserError
from ray_app.console import progress, results


class ServiceName(StrEnum):
    PLOS = "plos"
    EUROPEPMC = "europepmc"


def fetch(
    service: Annotated[ServiceName, typer.Argument(help="Where to search.")],
    query: Annotated[str, typer.Argument(help="A search, in the service's own syntax.")],
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="How many articles to have.")],
    out: Annotated[str, typer.Option(metavar="DIR", help="The folder for them. Run again to resume.")],
    journal: Annotated[str | None, typer.Option(help="Only this journal, by its full name.")] = None,
    seed: Annotated[int | None, typer.Option(help="Take a random sample in place of the best matches.")] = None,
    contact: Annotated[
        str | None, typer.Option(envvar="EPIQAL_CONTACT", help="Your email address, sent so the service can reach you.")
    ] = None,
    base_url: Annotated[str | None, typer.Option(metavar="URL", help="A mirror or proxy of the service.")] = None,
) -> None:
    """Download open articles from PLOS or Europe PMC, as JATS."""
    from epiqal.corpus.fetch.download import fetch_articles
    from epiqal.corpus.fetch.services import EuropePmc, Plos, Search
    from epiqal.storage import Location

    folder = Location.of(out)
    if not query.strip():
        raise UserError("QUERY is empty")
    if folder.is_file():
        raise UserError(f"--out {folder}: is a file, not a folder")
    if contact and not contact.isprintable():
        raise UserError("--contact: must be one line of text")
    if base_url is not None and not re.fullmatch(
        r"https?://(?:[\w.-]+|\[[\da-fA-F:]+\])(?::\d{1,5})?(?:/\S*)?", base_url
    ):
        raise UserError("--base-url: must be an address such as https://host/path")
    root = base_url and base_url.rstrip("/")
    source = Plos(root) if service is ServiceName.PLOS else EuropePmc(root)

    with progress.status("Searching") as status:
        fetched = fetch_articles(
            source, Search(query, journal), folder, limit=limit, seed=seed, contact=contact, say=status.update
        )

    for article_id in fetched.not_open:
        progress.print(f"{article_id}: not open access")
    for article_id in fetched.no_full_text:
        progress.print(f"{article_id}: listed as open, but {source.name} has no XML for it")
    for article_id, cause in fetched.failed.items():
        progress.print(f"{article_id}: {source.name} failed: {cause}")
    have = len(fetched.in_folder)
    if have:
        results.print(f"Articles: {have} in {folder}, of which {len(fetched.downloaded)} new", soft_wrap=True)
    if fetched.stopped_because or fetched.failed:
        cause = fetched.stopped_because or f"{len(fetched.failed)} of the articles could not be had"
        raise EpiqalError(f"{source.name} is failing: {cause}. Run the same command later to resume.")
    if not have:
        raise EpiqalError("none of the matching articles is open access")
    if have < limit:
        progress.print(f"{source.name} has no more open articles that match")
