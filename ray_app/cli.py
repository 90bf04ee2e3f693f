"""The `epiqal` command."""

import sys

import typer

from epiqal.errors import EpiqalError
from ray_app.console import progress

app = typer.Typer(
    help="Build a verified epidemiology benchmark from your own articles, and score language models on it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.callback()
def _commands() -> None:
    pass


def main() -> None:
    try:
        app()
    except EpiqalError as error:
        progress.print(f"epiqal: {error}")
        sys.exit(error.exit_code)


if __name__ == "__main__":
    main()
