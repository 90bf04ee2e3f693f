from epiqal.config import load_config
from epiqal.engines.loading import Model
from epiqal.engines.spec import ModelSpec
from epiqal.estimates import memory_fault
from epiqal.jobs import Materials, build_jobs
from epiqal.resources import Resources
from pipelines.cluster import with_room_to_grow
from pipelines.placement import plan_turns, unplaceable


def jobs(name):
    config = load_config(name)
    models = {name: Model(name, spec, "") for name, spec in config.models.items()}
    return build_jobs(None, Materials(config, None, []), models)


def gpus(turn):
    return sum(stop.demand.gpus * stop.replicas for stop in turn)


def test_the_paper_panel_takes_turns_on_two_gpus():
    turns = plan_turns(jobs("paper"), [Resources(2, 16)], shards=4)
    assert [stop.job.name for turn in turns for stop in turn] == [job.name for job in jobs("paper")]
    assert {gpus(turn) for turn in turns} == {2} and len(turns) == 10


def test_it_streams_on_a_large_cluster_and_spare_gpus_become_replicas():
    (turn,) = plan_turns(jobs("paper"), [Resources(0, 4), *[Resources(8, 64)] * 3], shards=4)
    assert gpus(turn) == 24 and turn[0].replicas == 2


def test_a_model_is_never_split_across_nodes():
    assert "needs 2 GPUs on one node" in unplaceable(jobs("two-gpu"), [Resources(1, 8)] * 4)[0]
    assert unplaceable(jobs("single-gpu"), [Resources(1, 8)]) == []


def test_weights_are_checked_against_gpu_memory():
    assert "245 GB of weights" in memory_fault("large", ModelSpec(model="m", gpus=2), 245, 85)
    assert memory_fault("large", ModelSpec(model="m", gpus=2), 65, 85) is None


def test_an_autoscaling_cluster_counts_the_workers_that_it_may_add():
    head, card = Resources(0, 8), Resources(1, 16)
    types = {"head": {"resources": {"CPU": 8}}, "gpu": {"resources": {"CPU": 16, "GPU": 1}, "max_workers": 9}}
    launcher = {"max_workers": 3, "head_node_type": "head", "available_node_types": types}
    assert with_room_to_grow([head], launcher) == with_room_to_grow([head, card], launcher) == [head, card, card, card]
    assert with_room_to_grow([head], {}) == [head]
