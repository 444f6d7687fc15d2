"""The shortest way to train the game with TRL's own GRPOTrainer, with no curriculum, warm start or speed-ups.

python examples/stock_grpo.py --output_dir runs/stock [--model_name_or_path NAME] [any field of GRPOConfig]
"""

from datasets import Dataset
from lost_update_env import SPLITS, SharedDocument, opening_messages
from peft import LoraConfig
from trl import GRPOConfig, GRPOTrainer, ModelConfig, TrlParser

args, model = TrlParser((GRPOConfig, ModelConfig)).parse_args_into_dataclasses()
rows = [
    {"prompt": opening_messages(), "seed": seed, "size": "small"}
    for seed in SPLITS["train"][:10_000]
]
GRPOTrainer(
    model.model_name_or_path or "Qwen/Qwen3-4B-Instruct-2507",
    args=args,
    train_dataset=Dataset.from_list(rows),
    environment_factory=SharedDocument,
    peft_config=LoraConfig(target_modules="all-linear"),
).train()
