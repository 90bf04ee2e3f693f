"""`epiqal serve`"""

import ipaddress
import os
import signal
import socket
import threading
from typing import Annotated, Any

import typer

from epiqal.config import apply_change
from epiqal.errors import UserError
from epiqal.textfiles import validated
from ray_app.commands.options import Changes
from ray_app.connection import connect, is_joining
from ray_app.console import progress, results


def serve(
    adapter: Annotated[str, typer.Argument(help="The folder that `epiqal train evaluator` wrote.")],
    host: Annotated[str, typer.Option(help="Any address but loopback needs EPIQAL_SERVE_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")] = 8000,
    no_token: Annotated[bool, typer.Option("--no-token", help="Serve anyone who can reach the address.")] = False,
    changes: Changes = None,
) -> None:
    """Serve the evaluator over HTTP, until it is stopped."""
    from serve.settings import TOKEN_VARIABLE, ServeSettings

    tree: dict[str, Any] = {"no_token": no_token or (_is_loopback(host) and TOKEN_VARIABLE not in os.environ)}
    for change in changes or []:
        apply_change(tree, change)
    settings = validated(ServeSettings, tree | {"adapter": adapter}, "--set")
    settings.token_hash()
    settings.info()
    if not is_joining():
        _check_address(host, port)
    with connect():
        from pipelines.cluster import cluster_nodes, model_files, refuse_unshared
        from serve.running import serving

        nodes = cluster_nodes()
        model = settings.evaluator(has_gpu=any(node.gpus for node in nodes))
        refuse_unshared(None, model_files([model.spec]))
        progress.print(f"Loading {model.spec.model} on the {model.spec.engine} engine, once a node has room.")
        with serving(settings, model, host, port, nodes):
            stopped = threading.Event()
            for sent in (signal.SIGINT, signal.SIGTERM):
                signal.signal(sent, lambda *_: stopped.set())
            url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
            results.print(f"Serving at {url}/v1/score, with its docs at {url}/docs. Ctrl-C stops it.", soft_wrap=True)
            while not stopped.wait(0.5):
                pass


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _check_address(host: str, port: int) -> None:
    """Serve shares a port that another server of its kind holds, and each would get half of the requests."""
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise UserError(f"cannot listen on {host}, port {port}: {os.strerror(error.errno or 0)}") from None
