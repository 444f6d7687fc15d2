"""The fast update against the real, stock GRPOTrainer, in float32."""

from dataclasses import replace
from random import Random

import pytest
import torch

from lost_update_runtime.tree import attention
from lost_update_runtime.tree.chunks import ChunkedTree
from lost_update_runtime.tree.logprobs import score
from lost_update_runtime.tree.packing import pack_tree, split_by_budget
from lost_update_train.settings.fallbacks import STOCK_UPDATE
from lost_update_train.settings.plan import CHOICES
from lost_update_train.settings.recipe import SpeedSettings
from support.models import save_tiny_model, with_adapter
from support.trainers import (
    EPISODES,
    ScriptedFast,
    ScriptedStock,
    assert_same_update,
    loss_and_gradient,
    make_trainer,
    varied_turns,
)
from varlen_reference import reference_varlen_attn

# Stock TRL cannot stop at `submit`, so here both go on for one more turn.
SPEED = SpeedSettings(stop_at_submit=False, token_budget=1300)


@pytest.fixture
def compare(tiny, chat, tmp_path):
    def run(speed=SPEED, folder=tiny, **settings):
        shared = (folder, chat, tmp_path, EPISODES, varied_turns(chat))
        stock = make_trainer(ScriptedStock, *shared, **settings)
        expected = loss_and_gradient(stock)
        fast = make_trainer(ScriptedFast, *shared, extra={"speed": speed}, **settings)
        fast.passes = []
        fast.model.get_input_embeddings().register_forward_pre_hook(lambda _, ids: fast.passes.append(ids[0].numel()))
        assert_same_update(loss_and_gradient(fast), expected)
        return fast, stock

    return run


@pytest.mark.parametrize("loss_type", CHOICES["loss_type"])
def test_each_loss_with_a_sampler_that_differs_from_the_trainer(compare, loss_type):
    fast, stock = compare(
        loss_type=loss_type, off_policy=True, vllm_importance_sampling_mode="token_truncate", epsilon_high=2.0
    )
    assert 0 < stock.state.log_history[0]["sampling/frac_modified_importance_sampling_ratio"] < 1
    assert fast.state.log_history[0].keys() - {"signal/groups"} == {
        key.replace("SharedDocument", "game") for key in stock.state.log_history[0]
    }
    assert not fast.batch["advantages"][:4].any()
    assert len(fast.passes) > 1
    assert sum(fast.passes) < stock.batch["prompt_mask"].sum()


@pytest.mark.parametrize(
    "settings",
    [
        {"gradient_checkpointing": True, "temperature": 0.7, "scale_rewards": "none"},
        {"gradient_checkpointing": True, "gradient_checkpointing_kwargs": {"use_reentrant": True}},
        {"per_device_train_batch_size": 4, "gradient_accumulation_steps": 3, "loss_type": "grpo"},
        {"num_iterations": 2, "max_steps": 2, "learning_rate": 1e-3, "optim": "sgd", "beta": 0.1},
        {"mask_truncated_completions": True, "max_completion_length": 450, "pad_to_multiple_of": 64},
    ],
    ids=lambda settings: "-".join(settings),
)
def test_other_settings(compare, settings):
    compare(**settings)


def test_the_candidates_that_vllm_drew_from_reach_the_loss(compare):
    settings = {"off_policy": "filtered", "vllm_importance_sampling_mode": "token_truncate"}
    fast, stock = compare(replace(SPEED, **STOCK_UPDATE), **settings)
    assert fast.batch["sampling_mask"].equal(stock.batch["sampling_mask"])


@pytest.mark.parametrize("switch", STOCK_UPDATE)
def test_each_switch_alone(compare, switch):
    compare(replace(SPEED, **STOCK_UPDATE | {switch: getattr(SPEED, switch)}))


@pytest.mark.parametrize("kernel", ["sdpa", reference_varlen_attn])
def test_the_gpus_layouts(compare, monkeypatch, kernel):
    asked = []
    monkeypatch.setattr(attention, "default_kernel", lambda *_: asked.append(kernel) or kernel)
    compare(gradient_checkpointing=True)
    assert asked


def test_with_nothing_skipped_the_logged_entropy_is_trls(compare):
    fast, stock = compare(replace(SPEED, skip_tied=False))
    assert fast.state.log_history[0]["entropy"] == pytest.approx(stock.state.log_history[0]["entropy"], rel=1e-4)


def test_sliding_windows_take_the_stock_path_and_say_so_once(compare, tmp_path, capsys):
    folder = save_tiny_model(tmp_path / "sliding", use_sliding_window=True, sliding_window=64, max_window_layers=1)
    fast, _ = compare(folder=folder)
    assert (fast.sampler, fast.speed.pack_update, fast.speed.skip_tied) == (None, False, True)
    assert capsys.readouterr().err.count("sliding windows") == 1


def test_a_batch_of_only_tied_groups_has_a_gradient_of_zero(tiny, chat, tmp_path):
    trainer = make_trainer(
        ScriptedFast, tiny, chat, tmp_path, EPISODES[:1], varied_turns(chat), model=with_adapter(tiny)
    )
    loss, gradient = loss_and_gradient(trainer)
    assert (loss, gradient.any()) == (0, False)
    assert trainer.state.log_history[0]["entropy"] is None


def test_a_step_of_only_tied_groups_still_measures_the_gap_to_vllm(tiny, chat, tmp_path):
    trainer = make_trainer(ScriptedFast, tiny, chat, tmp_path, EPISODES[:1], varied_turns(chat), off_policy=True)
    assert not loss_and_gradient(trainer)[1].any()
    assert trainer.state.log_history[0]["sampling/sampling_logp_difference/mean"] > 0.1


def test_rewards_that_tie_but_round_off_their_mean_are_skipped(tiny, chat, tmp_path):
    extra = {"reward_funcs": lambda prompts, **_: [-0.3] * len(prompts)}
    settings = {"extra": extra, "num_generations": 7, "per_device_train_batch_size": 7}
    shared = (tiny, chat, tmp_path, EPISODES[:1], varied_turns(chat))
    assert not loss_and_gradient(make_trainer(ScriptedFast, *shared, **settings))[1].any()


def test_packing_holds_each_prefix_once_and_keeps_to_the_budget():
    sequences = [[1, 2, 3, 4], [1, 2, 5], [1, 2, 3, 4], [1, 2], [6, 7, 8, 9, 10, 11]]
    pack = pack_tree(sequences, torch.device("cpu"))
    row = pack.inputs["input_ids"][0].tolist()
    assert row == [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]
    assert [[row[slot] for slot in slots] for slots in pack.slots] == sequences
    assert split_by_budget(sequences, 5, shared=True) == [[3, 0, 2, 1], [4]]
    assert split_by_budget(sequences, 8, shared=False) == [[3, 1], [0, 2], [4]]


@pytest.mark.parametrize("budget", [1, 7, 30])
def test_chunks_give_the_whole_trees_gradient_and_backpropagate_each_token_once(tiny, budget):
    random, sequences = Random(0), [[5, 6, 7]]
    for _ in range(20):  # branches at any depth, duplicates, and sequences that start others
        stem = random.choice(sequences)[: random.randint(2, 30)]
        sequences.append(stem + random.choices(range(9), k=random.choice([0, 3, 12])))
    sequences.append([1, 2, 3])
    model = with_adapter(tiny)
    inner, weights = model.get_base_model(), [each for each in model.parameters() if each.requires_grad]

    def gradient(tree):
        model.zero_grad()
        tokens = 0
        for rows in tree.chunks:
            pack = tree.pack(inner, rows)
            tokens += pack.inputs["input_ids"].numel()
            logps, _ = score(model, inner, pack, [range(1, len(sequences[row])) for row in rows])
            (logps @ torch.cat([torch.full([len(sequences[row]) - 1], row - 9.0) for row in rows])).backward()
        return tokens, torch.cat([each.grad.flatten() for each in weights])

    with attention.tree_attention(model.config):
        whole, chunked = (gradient(ChunkedTree(sequences, each)) for each in (10_000, budget))
    assert len(ChunkedTree(sequences, budget).chunks) > 2
    assert chunked[0] == whole[0]
    assert (chunked[1] - whole[1]).norm() < 1e-5 * whole[1].norm()
