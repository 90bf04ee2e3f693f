"""`epiqal serve`: put the application up, and take it down again."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ray import serve
from ray.serve.exceptions import RayServeException

from epiqal.engines.adapters import checked_adapter
from epiqal.engines.loading import Model, installation_fault
from epiqal.errors import EpiqalError, UserError
from epiqal.resources import Resources, fit
from epiqal.run_folder import refuse
from serve.application import bind
from serve.settings import ServeSettings

_APPLICATION = "epiqal-evaluator"


@contextmanager
def serving(settings: ServeSettings, model: Model, host: str, port: int, nodes: Sequence[Resources]) -> Iterator[None]:
    demand = Resources.of_model(model.spec, nodes)
    room = next((count for count in range(settings.max_replicas, 0, -1) if fit([demand] * count, nodes)), 0)
    faults = [installation_fault(model.spec)] if len(nodes) == 1 else []
    if room < settings.min_replicas:
        faults.append(f"min_replicas is {settings.min_replicas}, each needing {demand}, but there is room for {room}")
    refuse([fault for fault in faults if fault])
    with checked_adapter(model.spec):
        pass  # a replica would find the same fault, but only after three tries
    application = bind(settings.model_copy(update={"max_replicas": room}), model, demand.cpus)
    logging.disable(logging.INFO)  # Serve sets its own logger's level again at each call
    # A cluster has one HTTP address for all its applications. Joining another's could put ours on an open one.
    if others := serve.status().applications:
        raise UserError(f"this cluster already serves {', '.join(others)}: add the evaluator with a Serve config file")
    try:
        try:
            serve.shutdown()
            serve.start("HeadOnly", {"host": host, "port": port}, logging_config={"enable_access_log": False})
            serve.run(application, name=_APPLICATION)
        except (RuntimeError, RayServeException) as error:
            raise EpiqalError(f"the server did not start: {str(error).strip().splitlines()[-1]}") from None
        yield
    finally:
        if serve.status().applications.keys() - {_APPLICATION}:
            serve.delete(_APPLICATION)
        else:
            serve.shutdown()
