"""The errors that are reported as one message, with no traceback."""

import importlib
from types import ModuleType

from pydantic import ValidationError


class EpiqalError(Exception):
    """A run that could not finish, or that yielded nothing."""

    exit_code = 1


class UserError(EpiqalError):
    """A mistake that the user can mend. The message names the file, the place and the cause."""

    exit_code = 2


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module:
            raise
        raise UserError(missing_extra(extra)) from None


def missing_extra(extra: str) -> str:
    return (
        f'{extra} is not installed. In the checkout, run `make install EXTRAS={extra}` or `pip install ".[{extra}]"`.'
    )


def validation_faults(error: ValidationError) -> list[str]:
    """Pydantic's findings as `key.path: cause` lines."""
    faults = []
    for fault in error.errors():
        place = ".".join(str(part) for part in fault["loc"])
        cause = "unknown key" if fault["type"] == "extra_forbidden" else fault["msg"].removeprefix("Value error, ")
        faults.append(f"{place}: {cause}" if place else cause)
    return faults
