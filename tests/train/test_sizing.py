"""Fitting a run to its card and its model, before any weights load: these models' folders hold none."""

import re
import shlex
import weakref
from types import SimpleNamespace

import pytest
import torch
import yaml
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils import httpx

from lost_update_env.errors import BadInput
from lost_update_eval.results.runs import Run
from lost_update_runtime import vllm_backend, weights
from lost_update_runtime.chat import Chat, Lengths
from lost_update_train import start
from lost_update_train.run.folder import open_run
from lost_update_train.run.resume import check_continuable, with_stored_settings
from lost_update_train.settings import cards, plan
from lost_update_train.settings.cards import GIB, named_card
from lost_update_train.settings.config import load_config
from lost_update_train.settings.memory import shape_of
from lost_update_train.settings.plan import make_plan
from support.runs import ROOT, tiny_config
from support.shapes import save_shape

BROAD_MIX = Lengths(prompt=969, turn=370, completion=3525)
"""As Granite's tokenizer counts it."""


@pytest.fixture
def qwen(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(Chat, "oracle_lengths", lambda *_: BROAD_MIX)
    return lambda size="1.7b": save_shape(tmp_path / size, tiny, size)


def planned(model, card, recipe="qwen3-1.7b", **flags):
    return make_plan(load_config(recipe, {"model_name_or_path": model, "card": card} | flags), dry_run=True)


@pytest.mark.parametrize("card", ["T4", "16", "24GB", "a100-40", "80"])
def test_the_default_recipe_fits_each_card_with_the_same_step(card, cli, qwen):
    output = cli("train", "--dry-run", "--card", card, "--model_name_or_path", qwen())
    config = yaml.safe_load(output[output.index("# Sized for") : output.index("# The first episode")])
    assert config["per_device_train_batch_size"] * config.get("gradient_accumulation_steps", 1) == 64
    assert (config["per_device_train_batch_size"] == 64) == (named_card(card).memory > 30 * GIB)
    assert (config["dtype"], config.get("fp16")) == (("float16", True) if card == "T4" else ("bfloat16", None))
    assert (config["use_vllm"], config["use_cpu"], config["card"]) == (True, False, "auto")
    assert float(re.search(r"Estimated memory: ([\d.]+) GiB", output)[1]) * GIB < named_card(card).memory
    weights_and_an_episode = 2 * 1.72e9 + config["vllm_max_model_length"] * 28 * 2 * 8 * 128 * 2
    assert config["vllm_gpu_memory_utilization"] * named_card(card).memory > weights_and_an_episode + GIB


@pytest.mark.parametrize(
    ("size", "flags", "remedy"),
    [
        ("1.7b", {"per_device_train_batch_size": 64, "token_budget": 16384}, "--per_device_train_batch_size"),
        ("1.7b", {"vllm_gpu_memory_utilization": 0.1}, "--vllm_gpu_memory_utilization 0.4"),
        ("1.7b", {"vllm_gpu_memory_utilization": 0.9}, "--vllm_gpu_memory_utilization 0.4"),
        ("1.7b", {"gradient_checkpointing": False}, "--gradient_checkpointing true"),
        ("1.7b", {"dtype": "float32"}, "--dtype bfloat16"),
        ("1.7b", {"use_vllm": False}, "--use_vllm true"),
        ("4b", {"per_device_train_batch_size": 8}, "--use_vllm false"),
    ],
)
def test_what_cannot_fit_is_refused_with_settings_that_do(size, flags, remedy, cli, qwen):
    given = [word for key, value in flags.items() for word in (f"--{key}", value)]
    command = ("train", "--dry-run", "--card", 24, "--model_name_or_path", qwen(size), *given)
    suggested = re.search(r"It would with (.*)\. To skip", cli(*command, status=2))[1]
    assert remedy in suggested
    assert "Estimated memory" in cli(*command, *shlex.split(suggested))


def test_a_model_that_is_too_large_is_told_the_card_that_it_needs(qwen):
    with pytest.raises(BadInput, match="Take a smaller model") as refusal:
        planned(model := qwen("8b"), "24")
    least = int(re.search(r"a card of (\d+) GB or more", str(refusal.value))[1])
    assert planned(model, str(least)).fit.total > 2 * 2 * 8.19e9
    with pytest.raises(BadInput, match="does not fit"):
        planned(model, str(least - 1))


def test_the_docs_give_each_recipes_smallest_card(qwen):
    page = (ROOT / "docs/gpu.md").read_text()
    rows = re.findall(r"^\| `qwen3-([\d.]+b)` \| (\d+) GB \|", page, re.M)
    assert len(rows) == 4
    for size, least in rows:
        with pytest.raises(BadInput, match=f"a card of {least} GB or more"):
            planned(qwen(size), "1", f"qwen3-{size}")


@pytest.fixture
def with_card(monkeypatch):
    """The machine's checks pass, and the driver names a card of so many GiB. The arguments are still a CPU's."""

    def install(gib, major=8, taken=0):
        found = SimpleNamespace(name="a GPU", total_memory=gib * GIB, major=major)
        monkeypatch.setattr(plan, "check_machine", lambda config: None)
        monkeypatch.setattr("lost_update_train.run.folder.versions", lambda packages: {})  # vLLM is not installed
        cuda = SimpleNamespace(device_count=lambda: 1, get_device_properties=lambda number: found)
        cuda.mem_get_info = lambda number: ((gib - taken) * GIB, gib * GIB)
        monkeypatch.setattr("transformers.training_args.is_torch_bf16_gpu_available", lambda: True)
        monkeypatch.setattr(cards, "torch", SimpleNamespace(cuda=cuda))

    return install


def test_a_run_is_sized_for_the_card_that_it_finds_and_resumes_on_another(qwen, with_card, tmp_path):
    config = load_config("qwen3-1.7b", {"model_name_or_path": qwen(), "use_cpu": False, "output_dir": str(tmp_path)})
    with_card(15, major=7)
    first, run = make_plan(config), Run(tmp_path)
    assert (first.recipe.dtype, first.args.per_device_eval_batch_size) == ("float16", 64)
    assert first.args.per_device_train_batch_size < 8
    assert first.args.generation_batch_size == 64
    open_run(run, first)
    run.warm_start.mkdir()

    with_card(80)
    stored, kept = with_stored_settings(config)
    check_continuable(run, second := make_plan(stored))
    assert kept == []
    assert second.args.per_device_train_batch_size == first.args.per_device_train_batch_size
    assert second.fit.cached_tokens > 5 * first.fit.cached_tokens
    assert make_plan(config.having(card="none")).fit is None


def test_a_lone_process_leaves_a_desktop_its_memory(qwen, with_card):
    with_card(24, taken=4)
    fit = make_plan(load_config("qwen3-1.7b", {"model_name_or_path": qwen(), "use_cpu": False})).fit
    assert 18 * GIB < fit.total < 21 * GIB


def test_no_model_is_built_while_zero_3_would_shard_it(qwen, monkeypatch):
    """transformers keeps a weak reference to ZeRO's config, which lives as long as the arguments."""
    build, made, alive = plan._arguments, [], []
    monkeypatch.setattr(plan, "_arguments", lambda *given: made.append(weakref.ref(args := build(*given))) or args)
    monkeypatch.setattr(plan, "shape_of", lambda base: alive.append(any(each() for each in made)) or shape_of(base))
    planned(qwen(), "80")
    assert alive == [False]


def test_a_card_that_others_are_using_is_refused(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (9 * GIB, 24 * GIB))
    cards.check_free(torch.device("cuda"), 9.5 * GIB)
    with pytest.raises(BadInput, match=r"only 9\.0 of the GPU's 24\.0 are free"):
        cards.check_free(torch.device("cuda"), 21 * GIB)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--dry-run", "--card", "H900"), "unknown card 'h900'"),
        (("--dry-run", "--card", 0), "unknown card"),
        (("--card", 24), "only with --dry-run"),
        (("--dry-run", "--card", 24, "--config", "cpu"), "sets use_cpu"),
        (("--dry-run", "--card", "T4", "--dtype", "bfloat16"), "--dtype float16"),
    ],
)
def test_a_wrong_card(flags, cause, cli, tiny):
    assert cause in cli("train", "--model_name_or_path", tiny, *flags, status=2)


def test_granite_stands_in_only_for_a_default_model_that_is_refused_and_a_run_keeps_its_choice(tmp_path, monkeypatch):
    def chosen(status, **flags):
        def answer(url):
            raise HfHubHTTPError("", response=httpx.Response(status, request=httpx.Request("HEAD", url)))

        monkeypatch.setattr(weights, "get_hf_file_metadata", answer)
        return start.default_recipe({"card": "24"} | flags)[0]

    monkeypatch.setattr(weights, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.chdir(tmp_path)
    assert [chosen(403), chosen(429)] == ["granite-4.0-350m", "qwen3-1.7b"]
    assert chosen(403, model_name_or_path="Qwen/Qwen3-4B") == "qwen3-1.7b"
    (tmp_path / "runs/granite-4.0-350m").mkdir(parents=True)
    (tmp_path / "runs/granite-4.0-350m/run.json").write_text('{"format": 1, "recipe": "granite-4.0-350m"}')
    assert chosen(429) == "granite-4.0-350m"


def test_values_are_checked_also_before_a_device_is_settled():
    with pytest.raises(BadInput, match="float16 needs a GPU"):
        plan.check_values(load_config("qwen3-8b-server"))


def test_a_default_learning_rate_suits_the_model_and_a_given_one_stays(cli, qwen):
    def rates(*flags):
        output = cli("train", "--dry-run", "--config", "warm-start", "--max_steps", 1, *flags)
        return [float(re.search(rf"^{key}learning_rate: (.*)", output, re.M)[1]) for key in ("warm_start_", "")]

    assert rates() == [1.5e-3, 1.5e-4]
    assert rates("--model_name_or_path", qwen()) == [2e-4, 3e-5]
    assert rates("--model_name_or_path", qwen(), "--warm_start_learning_rate", 1e-3) == [1e-3, 3e-5]


@pytest.mark.parametrize(("dtype", "autocast"), [("float32", "no"), ("bfloat16", "bf16")])
@pytest.mark.parametrize("launcher", ["bf16", "fp16", "no"])
def test_dtype_decides_the_precision_whatever_the_launcher_says(
    dtype, autocast, launcher, cli, tiny, tmp_path, monkeypatch
):
    monkeypatch.setenv("ACCELERATE_MIXED_PRECISION", launcher)
    monkeypatch.setattr(Chat, "oracle_lengths", lambda *_: BROAD_MIX)
    assert make_plan(load_config(str(tiny_config(tmp_path, tiny, dtype=dtype)))).args.mixed_precision == autocast


@pytest.mark.parametrize(("major", "backend"), [(9, None), (10, "TRITON_ATTN"), (12, None)])
def test_a_b200_gets_an_attention_that_needs_no_nvcc(major, backend, tiny, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (major, 0))
    assert vllm_backend.engine_settings(tiny, "bfloat16", None).get("attention_backend") == backend
