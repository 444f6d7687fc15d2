"""The sampler against transformers' own forward pass and `generate`."""

import math
import weakref
from collections import Counter
from functools import partial
from itertools import product

import pytest
import torch
from peft import LoraConfig, get_peft_model
from torch.overrides import TorchFunctionMode
from transformers import AutoConfig, AutoModelForCausalLM, LlamaConfig, MistralConfig, Qwen2Config

from lost_update_runtime.backends import plain_generate
from lost_update_runtime.tree import attention, kv_tree
from lost_update_runtime.tree import sampler as sampler_module
from lost_update_runtime.tree.attention import Layout, Segment, default_kernel, tree_attention
from lost_update_runtime.tree.lora import PackedLinear, UnmergedLora, inference_copy
from lost_update_runtime.tree.sampler import Limits, Sampler
from lost_update_runtime.tree.support import architecture_obstacle, tree_obstacle
from lost_update_runtime.turns import TurnEnd
from support.models import with_adapter
from varlen_reference import reference_varlen_attn

SHAPE = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
SHAPE |= {"num_key_value_heads": 2, "initializer_range": 0.2, "eos_token_id": 0, "bos_token_id": 0}


def few_words(config=LlamaConfig, vocabulary=6, **more):
    """With so few tokens, a lookup always finds a draft, and it is often wrong."""
    torch.manual_seed(1)
    return AutoModelForCausalLM.from_config(config(vocab_size=vocabulary, **SHAPE, **more)).eval()


def prompts(vocabulary, lengths=(300, 300, 210, 7)):
    """They share a start, and the first two are equal."""
    torch.manual_seed(2)
    start = torch.randint(1, vocabulary, (200,)).tolist()
    tails = {length: torch.randint(1, vocabulary, (length,)).tolist() for length in lengths}
    return [(start + tails[length])[:length] for length in lengths]


def assert_greedy_equals_generate(model, **switches):
    turn = TurnEnd([0], 30)
    sampler, generate = Sampler(model, *turn, 0, **switches), plain_generate(model, turn, 0)
    batch = prompts(model.config.vocab_size)
    for number in range(3):
        turns = sampler(batch, [0] * len(batch))
        assert turns == generate(batch, [0] * len(batch))
        batch = [
            ids + written + [1 + (number + i) % 5] * 9
            for i, (ids, written) in enumerate(zip(batch, turns, strict=True))
        ][:3]


@pytest.mark.parametrize(("cache", "drafts", "merge"), list(product([True, False], [16, 0], [True, False])))
def test_greedy_equals_generate_over_several_turns(tiny, cache, drafts, merge):
    model = with_adapter(tiny).eval()
    before = {name: each.clone() for name, each in model.state_dict().items()}
    assert_greedy_equals_generate(model, prefix_cache=cache, draft_tokens=drafts, merge_adapter=merge)
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("config", "more"), [(LlamaConfig, {}), (Qwen2Config, {}), (MistralConfig, {"sliding_window": None})]
)
def test_other_architectures(config, more):
    assert_greedy_equals_generate(few_words(config, 12, **more))


def misfit(temperature):
    """How far 6,000 samples of up to three tokens lie from the model's exact distribution, in standard deviations."""
    model, prompt, draws = few_words(), [1, 2, 3, 4, 5, 1, 2, 3, 4, 5, 1, 2], 6000
    counts = Counter(map(tuple, Sampler(model, [0], 3, temperature)([prompt] * draws, range(draws))))
    expected = Counter()
    for tokens in product(range(6), repeat=3):
        logs = (model(torch.tensor([prompt + list(tokens)])).logits[0, -4:-1].detach() / temperature).log_softmax(-1)
        expected[tokens[: tokens.index(0) + 1] if 0 in tokens else tokens] += (
            draws * logs[range(3), tokens].sum().exp().item()
        )
    cells = [(counts[tokens], mean) for tokens, mean in expected.items() if mean >= 5]
    cells.append((draws - sum(seen for seen, _ in cells), draws - sum(mean for _, mean in cells)))
    assert len(cells) > 30
    return (sum((seen - mean) ** 2 / mean for seen, mean in cells) - len(cells)) / math.sqrt(2 * len(cells))


@pytest.mark.parametrize("temperature", [0.7, 1.0])
def test_samples_follow_the_models_distribution(temperature):
    assert misfit(temperature) < 3.5


def test_a_broken_draft_check_is_caught(monkeypatch):
    right = sampler_module.common_length
    monkeypatch.setattr(
        sampler_module, "common_length", lambda draft, samples: min(len(draft), right(draft, samples) + 1)
    )
    assert misfit(1.0) > 10
    with pytest.raises(AssertionError):
        assert_greedy_equals_generate(few_words(vocabulary=12))


def test_a_sample_depends_only_on_its_own_seed():
    """The batch is large enough to fill the cache, so that freeing and growing are covered too."""
    model, batch = few_words(vocabulary=12), prompts(12) * 10
    together = Sampler(model, [], 60, 1.0)(batch, range(40))
    alone = Sampler(model, [], 60, 1.0, prefix_cache=False, draft_tokens=0)
    assert together[::7] == [alone([batch[seed]], [seed])[0] for seed in range(0, 40, 7)]
    assert len(set(map(tuple, together))) == 40


def test_a_growing_cache_frees_each_layer_before_it_copies_the_next(monkeypatch):
    tree = kv_tree.KVTree(few_words().config, torch.float32, torch.device("cpu"))
    old, alive, copy = [weakref.ref(states) for states in tree.pool], [], kv_tree._resized

    def counting(*arguments):
        alive.append(sum(states() is not None for states in old))
        return copy(*arguments)

    monkeypatch.setattr(kv_tree, "_resized", counting)
    tree.extend(-1, [], [1])
    assert alive == [2, 1, 0]


def test_no_token_is_computed_twice():
    model, computed = few_words(), []
    model.get_input_embeddings().register_forward_pre_hook(lambda _, ids: computed.append(ids[0].numel()))
    sampler, prompt = Sampler(model, [], 5, 0, draft_tokens=0), prompts(6)[0]
    [written, *_] = sampler([prompt] * 8, range(8))
    sampler([prompt + written + [1, 2, 3]] * 8, range(8))
    assert sum(computed) == len(prompt) + 5 + 3 + 4


GPU_LAYOUTS = ["sdpa", reference_varlen_attn]
# Two leaves under one prefix, a lone token, and a segment longer than a tile of the CPU's kernel.
SEGMENTS = [
    Segment(200, range(200)),
    Segment(30, [*range(150), *range(200, 230)]),
    Segment(1, [*range(150), *range(200, 210), 230]),
    Segment(4, range(231, 235)),
]


@pytest.mark.parametrize("kernel", ["matmul", "fused", *GPU_LAYOUTS])
def test_each_kernel_gives_the_outputs_and_gradients_of_one_dense_mask(kernel):
    torch.manual_seed(0)
    query, states = (
        torch.randn(shape, dtype=torch.float64).requires_grad_() for shape in [(6, 235, 8), (2, 2, 235, 8)]
    )
    mask = torch.zeros(235, 235, dtype=torch.bool)
    for length, path in SEGMENTS:
        for end in range(len(path) - length, len(path)):
            mask[path[end], list(path[: end + 1])] = True
    expected = torch.nn.functional.scaled_dot_product_attention(query, *states, mask, scale=0.3, enable_gqa=True)
    found = Layout(SEGMENTS, query.device, kernel=kernel).attend(query, states, 0.3).transpose(0, 1)
    torch.testing.assert_close(found, expected)
    upstream = torch.randn_like(expected)
    torch.testing.assert_close(*(torch.autograd.grad(each, (query, states), upstream) for each in (found, expected)))


@pytest.mark.parametrize("kernel", GPU_LAYOUTS)
def test_the_gpus_layouts_write_what_the_cpus_does(tiny, monkeypatch, kernel):
    model, batch, asked = few_words(vocabulary=12), prompts(12) * 3, []
    expected = Sampler(model, [0], 20, 1.0)(batch, range(12))
    monkeypatch.setattr(attention, "default_kernel", lambda *_: asked.append(kernel) or kernel)
    assert Sampler(model, [0], 20, 1.0)(batch, range(12)) == expected and asked
    assert_greedy_equals_generate(with_adapter(tiny).eval())


@pytest.mark.parametrize("limits", [sampler_module.GPU_LIMITS, Limits(16384, 400, 30)])
def test_the_limits_of_a_pass_hold_and_change_no_sample(monkeypatch, limits):
    model, batch, gathered = few_words(vocabulary=12), prompts(12, (300, 290, 210, 7)) * 3, []
    expected = Sampler(model, [], 10, 1.0)(batch, range(12))

    def counting(query, key, *arguments, **options):
        gathered.append(len(key))
        return reference_varlen_attn(query, key, *arguments, **options)

    monkeypatch.setattr(sampler_module, "CPU_LIMITS", limits)
    monkeypatch.setattr(attention, "default_kernel", lambda *_: counting)
    assert Sampler(model, [], 10, 1.0)(batch, range(12)) == expected
    assert 300 <= max(gathered) <= limits.keys


def test_torchs_varlen_attn_gets_one_call_a_layer_in_the_form_that_flash_attention_demands(monkeypatch):
    """The meta device runs torch's own wrapper and its backward, and raises wherever a GPU would be waited for."""
    model, calls, real = few_words().to("meta", torch.bfloat16), [], attention.varlen_attn
    monkeypatch.setattr(attention, "varlen_attn", lambda *given, **named: calls.append(given) or real(*given, **named))
    layout = Layout(SEGMENTS, model.device, kernel="varlen")
    ids = torch.zeros(1, 235, dtype=torch.long, device="meta")
    with tree_attention(model.config):
        model(ids, position_ids=layout.position_ids, layout=layout, use_cache=False).logits.sum().backward()
    assert all(each.grad is not None for each in model.parameters())
    first, second = calls
    assert [each.shape for each in first[:3]] == [(235, 4, 8), (545, 2, 8), (545, 2, 8)]
    assert [each.dtype for each in first[:5]] == [torch.bfloat16] * 3 + [torch.int32] * 2
    assert all(each.is_contiguous() for each in first[:5])
    assert first[5:] == (200, 200)
    assert first[3] is second[3] and first[4] is second[4]


@pytest.mark.parametrize(
    ("device", "dtype", "head_dim", "capability", "kernel"),
    [
        ("cpu", torch.bfloat16, 128, (9, 0), "matmul"),
        ("cpu", torch.float32, 128, (9, 0), "fused"),
        ("cuda", torch.bfloat16, 128, (9, 0), "varlen"),
        ("cuda", torch.float16, 64, (8, 0), "varlen"),
        ("cuda", torch.float32, 128, (9, 0), "sdpa"),
        ("cuda", torch.float16, 128, (7, 5), "sdpa"),
        ("cuda", torch.bfloat16, 100, (9, 0), "sdpa"),
        ("cuda", torch.bfloat16, 512, (9, 0), "sdpa"),
        ("mps", torch.bfloat16, 128, (9, 0), "sdpa"),
    ],
)
def test_flash_attention_is_chosen_only_where_it_runs(monkeypatch, device, dtype, head_dim, capability, kernel):
    monkeypatch.setattr(torch.backends.cuda, "is_flash_attention_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    assert default_kernel(torch.device(device), dtype, head_dim) == kernel


@pytest.mark.parametrize("temperature", [0, 1.0])
def test_the_sampler_reads_from_the_device_once_a_pass(temperature):
    model, batch, events = few_words(vocabulary=12), prompts(12) * 3, []
    reads = {"tolist", "item", "cpu", "numpy", "nonzero", "__bool__", "__int__", "__float__", "__index__"}

    class Reads(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if function.__name__ in reads:
                events.append("read")
            return function(*args, **kwargs or {})

    model.get_input_embeddings().register_forward_pre_hook(lambda *_: events.append("pass"))
    with Reads():
        Sampler(model, [], 8, temperature, draft_tokens=0)(batch, range(12))
    assert events == ["pass", "read"] * 8


def half_precision_with_adapter(size):
    """A bfloat16 model with biases, whose weights of about 0.2 the adapter changes by about `size`."""
    lora = LoraConfig(r=4, lora_alpha=8, target_modules="all-linear")
    model = get_peft_model(few_words(Qwen2Config, 200).bfloat16(), lora).eval()
    for name, parameter in model.named_parameters():
        if "lora_B" in name or name.endswith("bias"):
            torch.nn.init.normal_(parameter, std=2.5 * size if "lora_B" in name else 1)
    return model


@pytest.mark.parametrize("merge", [True, False])
@pytest.mark.parametrize("name", ["self_attn.q_proj", "mlp.down_proj"])
@torch.no_grad()
def test_a_young_adapter_reaches_the_sampler_in_bfloat16(name, merge):
    model, inside = half_precision_with_adapter(2e-5), []
    layer = model.get_base_model().base_model.layers[0].get_submodule(name)
    model.get_base_model().base_model.register_forward_pre_hook(lambda backbone, _: inside.append(backbone))
    Sampler(model, [], 1, 0, merge_adapter=merge)([[1]], [0])
    inputs = torch.randn(1, 20_000, layer.in_features).bfloat16()
    exact = inputs.float() @ layer.get_delta_weight("default").T
    before, after = layer.base_layer(inputs).float(), inside[0].layers[0].get_submodule(name)(inputs).float()
    torch.testing.assert_close(after, before, atol=0.05, rtol=0.02)
    assert ((after - before) * exact).sum() / exact.square().sum() == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize(
    ("size", "dtype", "kind"),
    [
        (2e-5, torch.bfloat16, UnmergedLora),
        (2e-2, torch.bfloat16, torch.nn.Linear),
        (2e-5, torch.float32, PackedLinear),
    ],
)
def test_an_adapter_is_merged_only_where_it_survives(size, dtype, kind):
    backbone = inference_copy(half_precision_with_adapter(size).to(dtype).get_base_model().base_model, True)
    assert {type(layer) for name, layer in backbone.named_modules() if name.endswith("_proj")} == {kind}


@pytest.mark.parametrize("rows", [1, 17, 300])
@pytest.mark.parametrize("bias", [False, True])
def test_a_packed_weight_gives_the_plain_product_for_any_number_of_rows(rows, bias):
    plain, inputs = torch.nn.Linear(50, 70, bias), torch.randn(1, rows, 100)[..., ::2]
    with torch.no_grad():
        torch.testing.assert_close(PackedLinear(plain.weight, plain.bias)(inputs), plain(inputs))


@pytest.mark.parametrize(
    ("model_type", "cause"),
    [
        *[("qwen3_5", "multimodal"), ("qwen3_5_text", "linear_attention layers"), ("qwen3_5_moe", "multimodal")],
        *[
            ("qwen3_moe", "experts"),
            ("qwen3_next", "linear_attention layers"),
            ("granitemoehybrid", "linear_attention"),
        ],
        ("cohere", "off the plain one"),  # it scales its logits
        ("gemma2", "off the plain one"),  # it caps them
        ("gpt2", "raised"),
    ],
)
def test_an_architecture_is_turned_down_by_its_parts_or_by_the_trial(model_type, cause):
    assert cause in architecture_obstacle(AutoConfig.for_model(model_type))


@pytest.mark.parametrize("model_type", ["olmo2", "phi3", "granite"])
def test_an_architecture_that_no_list_names_passes_the_trial_and_samples_right(model_type):
    state = torch.get_rng_state()
    assert tree_obstacle(AutoConfig.for_model(model_type)) is None
    assert torch.equal(torch.get_rng_state(), state)
    assert_greedy_equals_generate(few_words(partial(AutoConfig.for_model, model_type), 12, pad_token_id=0))
