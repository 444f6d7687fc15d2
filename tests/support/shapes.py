"""The configs of Qwen3 models, as their cards give them, beside a tiny model's tokenizer. There are no weights."""

from transformers import AutoTokenizer, Qwen3Config

from random_model import QWEN3_0_6B

QWEN3 = {
    "0.6b": {},
    "1.7b": {"hidden_size": 2048, "intermediate_size": 6144},
    "4b": {"hidden_size": 2560, "intermediate_size": 9728, "num_hidden_layers": 36, "num_attention_heads": 32},
    "8b": {"hidden_size": 4096, "intermediate_size": 12288, "num_hidden_layers": 36, "num_attention_heads": 32},
}


def qwen3_config(size, **changes):
    return Qwen3Config(**QWEN3_0_6B | QWEN3[size] | {"tie_word_embeddings": size != "8b"} | changes)


def save_shape(folder, tokenizer, size, **changes):
    qwen3_config(size, **changes).save_pretrained(folder)
    AutoTokenizer.from_pretrained(tokenizer).save_pretrained(folder)
    return str(folder)
