"""Join the user's Ray cluster, or start a local one that talks to nothing but loopback."""

import logging
import os
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

from epiqal.errors import UserError
from ray_app.console import progress
from ray_app.own_packages import worker_environment

# Ray reads these as it is imported, and its workers inherit them.
_ALWAYS = {
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # else `uv run` uploads the working folder and rebuilds the environment
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
}
_LOCAL_ONLY = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # else Ray finds its own address with a socket toward a public one
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_LOOPBACK_IP": "127.0.0.1",
}


def is_joining() -> bool:
    return os.environ.get("RAY_ADDRESS", "local") not in ("", "local")


def prepare_environment() -> None:
    """Call before Ray is imported."""
    os.environ.update(_ALWAYS if is_joining() else _ALWAYS | _LOCAL_ONLY)


@contextmanager
def connect(**local_resources: Any) -> Iterator[None]:
    """Be connected to Ray inside the block. `ray job submit` sets RAY_ADDRESS, so a job joins its cluster."""
    prepare_environment()
    import ray

    if ray.is_initialized():
        yield
        return
    address = os.environ.get("RAY_ADDRESS") or "local"
    settings: dict[str, Any] = {
        "log_to_driver": False,
        "logging_level": logging.ERROR,
        "runtime_env": worker_environment(),
    }
    if address == "local":
        with _no_metadata_probe():
            ray.init("local", include_dashboard=False, **settings, **local_resources)
    else:
        try:
            ray.init(address, **settings)
        except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
            raise UserError(f"RAY_ADDRESS={address}: cannot join this cluster: {error}") from None
    # `ray job stop` and schedulers send SIGTERM, which Ray would answer with a stack dump.
    on_term = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        _silence_ray()
        with _notices_on_stderr():
            yield
    except KeyboardInterrupt:
        progress.print("Stopped. Finished work is kept: run the same command to go on from here.")
        raise
    finally:
        signal.signal(signal.SIGTERM, on_term or signal.SIG_DFL)
        ray.shutdown()


@contextmanager
def _no_metadata_probe() -> Iterator[None]:
    """Ray's API server probes cloud metadata addresses unless its home holds a cluster config.

    No setting turns that off, so that one process is started with a scratch home that holds an empty config.
    """
    from ray._private import services
    from ray._private.authentication.authentication_token_setup import _get_default_token_path

    start_api_server = services.start_api_server

    def start_in_scratch_home(*args: Any, **kwargs: Any) -> Any:
        session_folder = next((arg for arg in reversed(args) if isinstance(arg, str) and Path(arg).is_dir()), None)
        home = Path(tempfile.mkdtemp(prefix="home-", dir=session_folder))
        (home / "ray_bootstrap_config.yaml").write_text("{}")
        real_home = {"PYTHONUSERBASE": os.environ.get("PYTHONUSERBASE", str(Path.home() / ".local"))}
        if _get_default_token_path().exists():
            real_home["RAY_AUTH_TOKEN_PATH"] = os.environ.get("RAY_AUTH_TOKEN_PATH", str(_get_default_token_path()))
        with mock.patch.dict(os.environ, real_home, HOME=str(home), USERPROFILE=str(home)):
            return start_api_server(*args, **kwargs)

    with mock.patch.object(services, "start_api_server", start_in_scratch_home):
        yield


@contextmanager
def _notices_on_stderr() -> Iterator[None]:
    """Ray prints its notices, such as a worker's death, on standard output, which is for results."""
    from ray._private import worker

    show = worker.print_to_stdstream
    with mock.patch.object(worker, "print_to_stdstream", lambda data, **how: show(data | {"is_err": True}, **how)):
        yield


def _silence_ray() -> None:
    """The commands show their own progress and errors; Ray Data's log stays in Ray's session folder."""
    import ray.data

    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = False
    context.print_on_execution_start = False
    context.memory_usage_poll_interval_s = None  # walking a loaded model's memory map every second slows it
    for name in ("ray", "ray.data", "ray.train"):
        for handler in logging.getLogger(name).handlers:
            if handler.name and "console" in handler.name:
                handler.setLevel(logging.CRITICAL)
