"""Which models can take the fast paths: by what the config says they are made of, and by a trial on a miniature."""

import json
from functools import cache
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM

from .attention import tree_attention
from .chunks import ChunkedTree
from .logprobs import score

TOLERANCE = 1e-3
"""For a log-probability in float32. Rounding moves it a hundredth as far."""
_SEQUENCES = [[1, 2, 3, 4, 5, 6, 7], [1, 2, 3, 8, 9], [1, 2, 3, 8, 10, 11], [12, 13, 14]]
_VOCABULARY = 16
_EXPERTS = ("num_experts", "num_local_experts", "n_routed_experts", "moe_num_experts")
_MINIATURE_WEIGHTS = 50_000_000


def architecture_obstacle(config: Any) -> str | None:
    """Why the model can take none of the fast paths, if it cannot."""
    if config.get_text_config() is not config:
        return "the model is multimodal"
    if others := set(getattr(config, "layer_types", None) or ()) - {"full_attention", "sliding_attention"}:
        return f"the model has {min(others)} layers"
    if any(getattr(config, name, None) for name in _EXPERTS):
        return "the model has experts"
    return _trial(json.dumps(config.to_dict(), default=str))


def tree_obstacle(config: Any) -> str | None:
    """Why the model cannot use tree attention, if it cannot. A short trial would show none of the first three."""
    text = config.get_text_config()
    if getattr(text, "sliding_window", None):
        return "the model uses sliding windows"
    if (getattr(text, "rope_parameters", None) or {}).get("rope_type") in ("dynamic", "longrope"):
        return "the model's position embeddings change with the length of the batch"
    if getattr(text, "attention_dropout", None):
        return "the model uses attention dropout"
    return architecture_obstacle(config)


@cache
def _trial(config_json: str) -> str | None:
    """Scores a few sequences that share prefixes, in several chunks, and holds that against the plain forward pass."""
    wanted = [range(1, len(ids)) for ids in _SEQUENCES]
    with torch.random.fork_rng(devices=[]), torch.no_grad(), torch.autocast("cpu", enabled=False):
        torch.default_generator.manual_seed(0)
        try:
            model = _miniature(json.loads(config_json))
            plain = [_plain_scores(model, ids) for ids in _SEQUENCES]
            tree, gaps = ChunkedTree(_SEQUENCES, budget=6), []
            with tree_attention(model.config):
                for rows in tree.chunks:
                    ours, _ = score(model, model, tree.pack(model, rows), [wanted[row] for row in rows])
                    gaps.append(ours - torch.cat([plain[row] for row in rows]))
        except Exception as error:  # any architecture can be named, and each fails in a way of its own
            return f"a trial of tree attention on the model's architecture raised {type(error).__name__}"
    if not (gap := float(torch.cat(gaps).abs().max())) <= TOLERANCE:
        return f"in a trial on the model's architecture, a log-probability was {gap:.2g} off the plain one"
    return None


def _miniature(settings: dict[str, Any]) -> Any:
    """The model's own code and every one of its layers, but narrow, and with random weights."""
    heads = settings["num_attention_heads"]
    width = 2 * (settings.get("head_dim") or settings["hidden_size"] // heads)
    narrow: dict[str, Any] = {"hidden_size": width, "num_attention_heads": 2, "num_key_value_heads": 1}
    narrow["vocab_size"] = _VOCABULARY
    narrow |= {name: 32 for name in settings if name.endswith("intermediate_size")}
    narrow |= {name: None for name in settings if name.endswith("_token_id")}
    if "mamba_n_heads" in settings:  # unused, but checked against the width
        narrow |= {"mamba_n_heads": 1, "mamba_d_head": "auto"}
    config = AutoConfig.for_model(**settings | narrow | {"initializer_range": width**-0.5})
    with torch.device("meta"):
        if AutoModelForCausalLM.from_config(config).num_parameters() > _MINIATURE_WEIGHTS:
            raise MemoryError
    return AutoModelForCausalLM.from_config(config, dtype=torch.float32).eval()


def _plain_scores(model: Any, ids: list[int]) -> torch.Tensor:
    logits: torch.Tensor = model(torch.tensor([ids]), use_cache=False).logits[0, :-1]
    return logits.log_softmax(-1)[range(len(ids) - 1), ids[1:]]
