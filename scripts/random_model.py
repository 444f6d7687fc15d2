"""A Qwen3 with random weights and a tokenizer made on the spot, for checks that must run with no network."""

from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast, Qwen3Config
from trl.chat_template_utils import qwen3_chat_template

from lost_update_env import BASELINES, SharedDocument, opening_messages, run_script
from lost_update_runtime.messages import call_message, result_message, tool_schemas

TINY: dict[str, Any] = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 32,  # the least that vLLM takes on a CPU
    "initializer_range": 0.2,  # at the usual 0.02 a tiny model barely looks at its context
}
QWEN3_0_6B: dict[str, Any] = {
    "vocab_size": 151936,
    "hidden_size": 1024,
    "intermediate_size": 3072,
    "num_hidden_layers": 28,
    "num_attention_heads": 16,
    "num_key_value_heads": 8,
    "head_dim": 128,
    "tie_word_embeddings": True,
}


def save_random_model(folder: Path, shape: dict[str, Any]) -> Path:
    tokenizer = _tokenizer()
    torch.manual_seed(0)
    special = {"eos_token_id": tokenizer.eos_token_id, "pad_token_id": tokenizer.pad_token_id}
    config = Qwen3Config(**{"vocab_size": len(tokenizer), **special, **shape})
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def _tokenizer() -> Any:
    """Byte pairs learnt from the oracle's transcripts, with Qwen3's chat template and marker tokens."""

    def wrapped(core: Any) -> Any:
        return PreTrainedTokenizerFast(
            tokenizer_object=core, eos_token="<|im_end|>", pad_token="<|endoftext|>", chat_template=qwen3_chat_template
        )

    core = Tokenizer(models.BPE())
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    env, renderer, tools, texts = SharedDocument(), wrapped(core), tool_schemas(SharedDocument()), []
    for seed in range(40):
        messages = opening_messages(env.reset(seed))
        for call, result in run_script(BASELINES["oracle"], env):
            messages += [call_message(*call), result_message(call.name, result)]
        texts.append(renderer.apply_chat_template(messages, tools=tools, tokenize=False))
    trainer = trainers.BpeTrainer(
        vocab_size=1000,
        special_tokens=["<|endoftext|>", "<|im_start|>", "<|im_end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    core.train_from_iterator(texts, trainer)
    core.add_tokens(["<tool_call>", "</tool_call>", "<tool_response>", "</tool_response>", "<think>", "</think>"])
    return wrapped(core)
