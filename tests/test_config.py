import json
import subprocess
import sys

import pytest
import yaml
from pyarrow import fs

from epiqal.config import BUILT_IN, dump_config, load_config
from epiqal.engines.loading import pin
from epiqal.engines.spec import BUILT_IN_ENGINES, ModelSpec
from epiqal.errors import UserError, import_extra
from epiqal.run_folder import RunFolder
from epiqal.settings import Config
from epiqal.storage import Location
from epiqal.taxonomy import load_taxonomy


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_config_uses_real_engines_and_reads_back_from_a_run_folder(name, tmp_path):
    config = load_config(name)
    assert {spec.engine for spec in config.models.values()} <= set(BUILT_IN_ENGINES)
    (tmp_path / "config.yaml").write_text(dump_config(config))
    assert load_config(tmp_path / "config.yaml") == config


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ("s3://KEY:SECRET@bucket/a@b", "s3://bucket/a@b"),
        ("s3://KEY:SEC/RET@bucket/a?endpoint_override=store:9000", "s3://bucket/a?endpoint_override=store:9000"),
        ("abfs://box@account.example/a?sv=1&sig=SECRET", "abfs://box@account.example/a"),
        ("/data/a:b@c?d", "/data/a:b@c?d"),
    ],
)
def test_a_uris_credentials_are_used_but_not_stored(given, stored):
    def naming(place):
        files = {"knowledge": {"graphs": place}, "difficulty": {"glossaries": place}, "generation": {"taxonomy": place}}
        return Config(**files, prompts=place, overrides=place, models={"m": {"model": "m", "adapter": place}})

    assert naming(given).models["m"].adapter == given
    assert Config(**yaml.safe_load(dump_config(naming(given)))) == naming(stored)


@pytest.mark.parametrize("key", [{"gpus": 2}, {"dtype": "float16"}, {"quantization": "awq"}])
def test_a_server_refuses_the_keys_of_a_loaded_model(key):
    with pytest.raises(ValueError, match=f"`{min(key)}`"):
        ModelSpec(model="m", engine="openai", base_url="http://localhost:1/v1", **key)


@pytest.mark.parametrize(
    "keys",
    [{"engine": "openai", "base_url": "http://:SECRET@localhost/v1"}, {"engine_args": {"hf_token": "SECRET"}}],
)
def test_a_secret_that_would_be_stored_is_refused(keys):
    with pytest.raises(ValueError, match="stored with the run"):
        ModelSpec(model="m", **keys)


def test_a_wikis_address_is_stored_without_its_password():
    wiki = {"contact": "me@example.org", "url": "https://me:SECRET@wiki.example/api.php?key=SECRET"}
    assert "url: https://wiki.example/api.php\n" in dump_config(Config(difficulty={"wikipedia": wiki}))


def test_the_taxonomy_has_6_classes_and_25_topics():
    topics = load_taxonomy()
    assert (len({topic.topic_class for topic in topics}), len({topic.name for topic in topics})) == (6, 25)


def test_every_fault_is_reported_at_once(tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "extends: cpu\nsed: 1\nprompts: nowhere\nchecking: {votes: 0, models: [ghost]}\n"
        "models: {api: {model: m, engine: openai, api_key_env: sk-secret}}\n"
    )
    with pytest.raises(UserError) as refusal:
        load_config(tmp_path / "mine.yaml")
    for fault in ("sed: unknown key", "nowhere does not exist", "checking.votes", "`ghost`", "base_url", "api_key_env"):
        assert fault in str(refusal.value)
    assert "sk-secret" not in str(refusal.value)


def test_set_reaches_a_model_whose_name_holds_dots():
    config = load_config(
        "cpu", ["models.smollm2-1.7b.reply_tokens.write=99", "subsets=A, C", "max_document_tokens=null"]
    )
    tokens = config.models["smollm2-1.7b"].reply_tokens
    assert (tokens.write, tokens.reason, config.subsets, config.max_document_tokens) == (99, 64, ["A", "C"], None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\nseed: 2", "line 2.*given twice"),
        ("a: [", "not valid YAML"),
        ("", "mapping"),
        ("extends: c.yaml", "circle"),
    ],
)
def test_a_malformed_config_is_named(tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        load_config(tmp_path / "c.yaml")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_config_is_read_as_people_save_it(tmp_path, encoding):
    (tmp_path / "modèles").mkdir()
    (tmp_path / "My Config.YAML").write_bytes("\r\nextends: cpu\r\n\r\nprompts: modèles\r\n".encode(encoding))
    assert load_config(tmp_path / "My Config.YAML").prompts == str(tmp_path / "modèles")


def test_a_missing_extra_says_how_to_install_it():
    with pytest.raises(UserError, match="make install EXTRAS=deepspeed"):
        import_extra("a_module_that_is_absent", "deepspeed")


def test_a_models_identity_follows_its_adapters_contents_and_its_template(tmp_path):
    for name in (
        "base/config.json",
        "base/chat_template.jinja",
        "lora/adapter_config.json",
        "lora/adapter_model.safetensors",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("1")

    def identity(**changes):
        return pin("m", ModelSpec(model=str(tmp_path / "base"), adapter=str(tmp_path / "lora"), **changes)).identity

    seen = [identity(), identity(chat_template_args={"style": "terse"})]
    assert identity(gpus=2, engine_args={"gpu_memory_utilization": 0.5}) == seen[0]
    for name in ("lora/adapter_model.safetensors", "base/chat_template.jinja"):
        (tmp_path / name).write_text("2")
        seen.append(identity())
    assert len(set(seen)) == 4


def test_an_interrupted_write_to_an_object_store_keeps_the_old_file(tmp_path):
    file = Location(fs.SubTreeFileSystem(str(tmp_path), fs.LocalFileSystem()), "items", "store/items")
    file.write("old")
    with pytest.raises(KeyboardInterrupt), file.writing() as stream:
        stream.write(b"new")
        raise KeyboardInterrupt
    assert not file.is_local and file.read() == b"old"


class TestRunFolder:
    @pytest.fixture
    def run(self, tmp_path):
        return RunFolder(Location.of(tmp_path), "build")

    def test_a_folder_in_use_is_refused(self, run):
        with run.in_use(Config(), {}), pytest.raises(UserError, match="in use by process"), run.in_use(Config(), {}):
            pass

    @pytest.mark.parametrize(("change", "free"), [({}, False), ({"heartbeat": 0}, True)])
    def test_another_hosts_lease_lapses(self, run, tmp_path, change, free):
        with run.in_use(Config(), {}):
            lease = json.loads((tmp_path / "lease.json").read_text())
        (tmp_path / "lease.json").write_text(json.dumps(lease | {"host": "elsewhere"} | change))
        assert self.can_take(run) is free

    def test_a_dead_processs_lease_is_taken_at_once(self, run, tmp_path):
        code = (
            "import os, sys; from epiqal.run_folder import *\n"
            "with RunFolder(Location.of(sys.argv[1]), 'build').in_use(Config(), {}): os._exit(0)"
        )
        subprocess.run([sys.executable, "-c", code, tmp_path], check=True)
        assert (tmp_path / "lease.json").exists() and self.can_take(run)

    @pytest.mark.parametrize(
        ("name", "text", "message"),
        [
            ("run.json", '{"format_version": 2}', "format 2 is newer"),
            ("run.json", '{"format_version": 2, "kind": "build", "revisions": {"m": {}}}', "format 2 is newer"),
            ("run.json", '["mine"]', "run.json"),
            ("run.json", '{"kind": "evaluation"}', "another kind"),
            ("config.yaml", "mine", "would be overwritten"),
            ("corpus", "mine", "would be overwritten"),
            ("run.json", '{"step": 1}\n{"step": 2}', "would be overwritten"),
        ],
    )
    def test_a_folder_that_is_not_ours_is_refused(self, run, tmp_path, name, text, message):
        (tmp_path / name).write_text(text)
        with pytest.raises(UserError, match=message):
            run.check()

    def test_a_training_spares_a_users_own_checkpoints(self, tmp_path):
        (tmp_path / "checkpoints").mkdir()
        with pytest.raises(UserError, match="checkpoints would be overwritten"):
            RunFolder(Location.of(tmp_path), "training").check()

    @pytest.mark.parametrize("length", [0, 9, 30])
    def test_a_folder_whose_marker_was_cut_short_is_still_ours(self, run, tmp_path, length):
        assert self.can_take(run)
        (tmp_path / "run.json").write_bytes((tmp_path / "run.json").read_bytes()[:length])
        assert self.can_take(run)

    def can_take(self, run):
        try:
            with run.in_use(Config(), {}):
                return True
        except UserError:
            return False
