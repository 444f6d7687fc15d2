"""A tiny model that has learnt the oracle's play of one episode by heart.

It makes real tool calls over several turns, at a hundredth of the cost of a trained model.
"""

from pathlib import Path

import torch
import trl
from transformers import AutoModelForCausalLM, AutoTokenizer

from lost_update_env import BASELINES, SPLITS, make_env, opening_messages
from lost_update_runtime.messages import tool_schemas
from lost_update_runtime.models import load_chat, save_chat
from lost_update_runtime.weights import Weights
from support.models import save_tiny_model

PARROT_EPISODE = ("--episodes", 1, "--tiers", "T1", "--size", "small", "--dtype", "float32", "--max-turn-tokens", 200)


def save_parrot(folder):
    save_tiny_model(folder, hidden_size=64, intermediate_size=128, num_attention_heads=2, initializer_range=0.05)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    tokenizer.chat_template = (Path(trl.__file__).parent / "chat_templates/qwen2_5.jinja").read_text()
    tokenizer.save_pretrained(folder)
    chat, model = load_chat(Weights(str(folder))), AutoModelForCausalLM.from_pretrained(folder)
    env = make_env("T1", rules="strict", size="small")
    opening = opening_messages(env.reset(SPLITS["test"][0]), env)
    ids, turns = chat.transcript(BASELINES["oracle"], env)
    own, start = [place for turn in turns for place in turn], turns[0].start

    # Servers render the tools in ways of their own, so it learns not to depend on them.
    tools = tool_schemas(env)
    as_sent = [{**tool, "function": {k: v for k, v in tool["function"].items() if k != "return"}} for tool in tools]
    optimizer = torch.optim.Adam(model.parameters(), 1e-2, betas=(0.9, 0.95))
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps := 200)
    for step in range(steps):
        shown = [tools, as_sent][step // 7 % 2] if step % 7 == 0 else [tools[step % 7]]
        prompt = chat.tokenizer.apply_chat_template(opening, tools=shown, add_generation_prompt=True, return_dict=False)
        row, places = torch.tensor(prompt + ids[start:]), torch.tensor(own) - start + len(prompt)
        logits = model(row[None], logits_to_keep=places - 1).logits[0]
        torch.nn.functional.cross_entropy(logits, row[places]).backward()
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    model.save_pretrained(folder)
    save_chat(chat, folder)
