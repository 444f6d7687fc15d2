"""Perplexity with and without an adapter, and the divergence between the two."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from lost_update_env.errors import BadInput
from lost_update_runtime.weights import Weights

from ..jsonl import check_format, replace_text
from ..report.rounding import percent
from ..report.tables import Table
from .texts import CHATS, PARAGRAPHS

FORMAT = 1
DRIFT = "drift.json"
"""Beside an adapter."""


class Drift(NamedTuple):
    text: str
    tokens: int
    base_perplexity: float
    perplexity: float
    divergence: float
    """KL(base || adapter), in nats a token."""
    same_top_token: float


def measure_drift(weights: Weights) -> list[Drift]:
    import torch
    from peft import PeftModel

    from lost_update_runtime.adapters import check_adapter
    from lost_update_runtime.models import load_base, load_chat, pick_dtype

    if weights.adapter is None:
        raise BadInput(f"{weights.base} is a whole model, and drift is that of an adapter from its base")
    check_adapter(weights)
    chat, gpu = load_chat(weights, thinking=False), torch.cuda.is_available()

    texts = {
        "paragraphs": [(ids[:1], ids[1:]) for ids in map(chat.text_ids, PARAGRAPHS)],
        "answers in a chat": [(chat.question_ids(question), chat.text_ids(answer)) for question, answer in CHATS],
    }

    @torch.no_grad()
    def log_probabilities(model: Any) -> list[Any]:
        def of_text(given: list[int], scored: list[int]) -> Any:
            logits = model(torch.tensor([given + scored], device=model.device)).logits
            return logits[0, -len(scored) - 1 : -1].float().log_softmax(-1).cpu()

        return [torch.cat([of_text(*pair) for pair in pairs]) for pairs in texts.values()]

    def drift(name: str, base: Any, adapted: Any) -> Drift:
        targets = torch.tensor([token for _, scored in texts[name] for token in scored])
        perplexities = (float(torch.nn.functional.nll_loss(each, targets).exp()) for each in (base, adapted))
        divergence = float((base.exp() * (base - adapted)).sum(-1).mean())
        same = float((base.argmax(-1) == adapted.argmax(-1)).float().mean())
        return Drift(name, len(targets), next(perplexities), next(perplexities), divergence, same)

    model = load_base(weights, pick_dtype() if gpu else torch.float32).to("cuda" if gpu else "cpu")
    before = log_probabilities(model)  # first, since loading an adapter may change the base weights
    return list(map(drift, texts, before, log_probabilities(PeftModel.from_pretrained(model, weights.adapter))))


def save_drift(weights: Weights, drifts: list[Drift]) -> Path:
    from lost_update_runtime.models import present_setup

    file = Path(str(weights.adapter)) / DRIFT
    stored = {
        "format": FORMAT,
        "weights": weights.digest(),
        "setup": present_setup(weights),
        "drift": [each._asdict() for each in drifts],
    }
    replace_text(file, json.dumps(stored, indent=1) + "\n")
    return file


def stored_drift(weights: Weights) -> list[Drift]:
    """Nothing, unless it was measured on these very weights, base model and template. An older file has no `setup`."""
    from lost_update_runtime.models import present_setup

    file = Path(str(weights.adapter)) / DRIFT
    stored = check_format(json.loads(file.read_bytes()), FORMAT, str(file)) if file.is_file() else {}
    if stored.get("weights") != weights.digest() or ("setup" in stored and stored["setup"] != present_setup(weights)):
        return []
    return [Drift(**each) for each in stored["drift"]]


def drift_table(drifts: list[Drift]) -> Table:
    header = ["text", "tokens", "base perplexity", "with the adapter", "KL a token", "same top token"]
    rows = [
        [text, str(tokens), f"{base:.1f}", f"{own:.1f}", f"{divergence:.3f}", percent(same)]
        for text, tokens, base, own, divergence, same in drifts
    ]
    return Table("Drift from the base model", header, rows)
