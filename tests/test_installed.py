"""The package as users get it: a wheel or a git URL, installed outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests import tiny
from tests.conftest import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.ray, pytest.mark.model, pytest.mark.timeout(3600)]
UV = shutil.which("uv") or Path(sys.prefix).parent / ".tools/bin/uv"


def install(source, folder):
    """A new environment that has epiqal from `source`, and borrows only the dependencies."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    subprocess.run([UV, "pip", "install", "-q", "--no-deps", "--python", folder / "bin/python", source], check=True)
    (next(folder.glob("lib/*/site-packages")) / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return folder / "bin/epiqal"


def test_the_demo_and_training_run_from_a_folder_of_the_users_own_modules(tmp_path, tiny_base):
    if not (ROOT / ".git").exists() or not Path(UV).exists():
        pytest.skip("needs a git checkout and uv")
    users = tmp_path / "users"
    (users / "prompts").mkdir(parents=True)
    for name in ("train.py", "serve.py", "prompts/__init__.py"):
        (users / name).write_text("raise SystemExit('the wrong module')")
    subprocess.run([UV, "build", "-q", "--wheel", "--out-dir", tmp_path, ROOT], check=True)
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(*command):
        done = subprocess.run(command, cwd=users, env=variables, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        print(done.stderr, done.stdout)
        return done.stdout

    # The second demo goes through every stage again, on the first one's cached replies.
    for name, source in (("wheel", next(tmp_path.glob("*.whl"))), ("git", f"git+{ROOT.as_uri()}")):
        epiqal = install(source, tmp_path / name)
        assert "items written to runs/demo/benchmark.jsonl" in run(epiqal, "demo")
    config = tiny.write_config(tmp_path / "config.yaml", tiny_base, epochs=1)
    run(epiqal, "train", "public-model", "runs/demo", "--config", config, "--out", "public")
    assert json.loads((users / "public/epiqal.json").read_text())["data"]["train"]["articles"] == 1
