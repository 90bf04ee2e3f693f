import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from ray_app import cli
from ray_app.connection import connect, prepare_environment
from tests import scripted, tiny
from tests.workbench import Workbench

ROOT = Path(__file__).parent.parent

# The suite always starts its own Ray, whatever cluster the shell points at.
os.environ.pop("RAY_ADDRESS", None)
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
prepare_environment()

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    for item in items:
        if "cluster" in item.fixturenames:
            item.add_marker(pytest.mark.ray)


@pytest.fixture(scope="session")
def data():
    """The folder of real articles, graphs and released results, which is not part of the project."""
    folder = Path(os.environ.get("EPIQAL_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("no real data: set EPIQAL_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def cluster():
    """One local Ray for the whole suite, with two CPUs and one pretend GPU."""
    with connect(num_cpus=2, num_gpus=1):
        yield


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def epiqal(monkeypatch, capsys):
    """Run the command line in this process."""

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setenv("COLUMNS", "200")
        monkeypatch.setattr(sys, "argv", ["epiqal", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return Outcome(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def bench(tmp_path):
    return Workbench(tmp_path)


@pytest.fixture
def script(monkeypatch):
    """Give the scripted engine a function `(model, request, sample) -> reply or None` to try first."""
    return lambda function: monkeypatch.setattr(scripted.Engine, "script", staticmethod(function))


@pytest.fixture(scope="session")
def tiny_base(tmp_path_factory):
    return tiny.make_model(tmp_path_factory.mktemp("tiny"))
