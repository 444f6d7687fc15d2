"""The sampler against transformers' own forward pass and `generate`."""

import math
import weakref
from collections import Counter
from itertools import product

import pytest
import torch
from transformers import AutoModelForCausalLM, LlamaConfig, MistralConfig, Qwen2Config

from lost_update_eval import kv_tree
from lost_update_eval import sampler as sampler_module
from lost_update_eval.backends import Turn, plain_generate
from lost_update_eval.sampler import Sampler
from support.models import with_adapter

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
    turn = Turn([0], 30)
    sampler, generate = Sampler(model, *turn, 0, **switches), plain_generate(model, turn, 0)
    batch = prompts(model.config.vocab_size)
    for number in range(3):
        turns = sampler(batch, [0] * len(batch))
        assert turns == generate(batch, [0])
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
    right = sampler_module.accepted
    monkeypatch.setattr(sampler_module, "accepted", lambda draft, samples: min(len(draft), right(draft, samples) + 1))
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
    old, alive, copy = [weakref.ref(states) for states in tree.pool], [], kv_tree._with_room

    def counting(*arguments):
        alive.append(sum(states() is not None for states in old))
        return copy(*arguments)

    monkeypatch.setattr(kv_tree, "_with_room", counting)
    tree.extend(-1, [], [1])
    assert alive == [2, 1, 0]


def test_no_token_is_computed_twice():
    model, computed = few_words(), []
    model.get_input_embeddings().register_forward_pre_hook(lambda _, ids: computed.append(ids[0].numel()))
    sampler, prompt = Sampler(model, [], 5, 0, draft_tokens=0), prompts(6)[0]
    [written, *_] = sampler([prompt] * 8, range(8))
    sampler([prompt + written + [1, 2, 3]] * 8, range(8))
    assert sum(computed) == len(prompt) + 5 + 3 + 4
