"""The `epiqal` command."""

import io
import sys
from importlib import metadata
from typing import Annotated

import typer

from epiqal.errors import EpiqalError
from ray_app.commands.audit import audit
from ray_app.commands.build import build
from ray_app.commands.demo import demo
from ray_app.commands.evaluate import evaluate, score
from ray_app.commands.export import export
from ray_app.commands.fetch import fetch
from ray_app.commands.ingest import ingest
from ray_app.commands.report import report
from ray_app.commands.review import review
from ray_app.commands.serve import serve
from ray_app.commands.train import train
from ray_app.console import progress
from ray_app.own_packages import prefer_own_packages

app = typer.Typer(
    help="Build a verified epidemiology benchmark from your own articles, and score language models on it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"epiqal {metadata.version('epiqal')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


for command in (demo, fetch, ingest, build, review, evaluate, score, audit, report, export, train, serve):
    app.command()(command)


def main() -> None:
    prefer_own_packages()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack an article's characters
    try:
        app()
    except EpiqalError as error:
        progress.print(f"epiqal: {error}")
        sys.exit(error.exit_code)


if __name__ == "__main__":
    main()
