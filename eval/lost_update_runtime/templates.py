"""Making a chat template render tool calls, and parse them back, in the same way in training and behind a server."""

import copy
import re
from datetime import date
from typing import Any

from trl import chat_template_utils as trl_templates

from lost_update_env.terminal import say

from .messages import call_message

PROMPT_DATE = date(2026, 1, 1)
"""Some templates put today's date in the prompt, so a score and a resumed run would depend on the day."""
_TODAY = re.compile(r"""strftime_now\((["'])(.*?)\1\)""")

_CALLS_AS_TEXT = r"""{#- The template below renders a turn's text only, so its calls become a part of that. -#}
{%- set history = namespace(messages=[], text="") -%}
{%- for message in messages -%}
  {%- set history.text = message.content if message.content is string else "" -%}
  {%- for call in message.tool_calls or [] -%}
    {%- set named = {"name": call.function.name, "arguments": call.function.arguments} | tojson -%}
    {%- set gap = "\n" if history.text else "" -%}
    {%- set history.text = history.text ~ gap ~ "<tool_call>\n" ~ named ~ "\n</tool_call>" -%}
  {%- endfor -%}
  {%- set history.messages = history.messages + [{"role": message.role, "content": history.text}] -%}
{%- endfor -%}
{%- set messages = history.messages -%}
"""

_END_OF_DEFAULTS = "{#- The model's own template follows. -#}\n"
_DEFAULTS = """{#- The prompt of training, for a client that leaves out a flag or spells a tool otherwise. -#}
{%- set enable_thinking = enable_thinking if enable_thinking is defined else THINKING -%}
{%- set trained = namespace(tools=[], messages=[]) -%}
{%- for tool in tools or [] -%}
  {%- set own = tool.function or tool -%}
  {%- set trained.tools = trained.tools + [{"type": "function", "function": {
    "name": own.name, "description": own.description or "", "parameters": own.parameters or {},
    "return": own["return"] or {"type": "string"}}}] -%}
{%- endfor -%}
{%- set tools = trained.tools or none -%}
{#- vLLM and llama.cpp leave the line break ahead of a call in the turn's text, and the template adds its own. -#}
{%- for turn in messages -%}
  {%- if turn.tool_calls and turn.content is string and turn.content != turn.content | trim -%}
    {%- set trained.messages = trained.messages + [{"role": turn.role, "content": turn.content | trim,
      "tool_calls": turn.tool_calls, "reasoning_content": turn.reasoning_content, "reasoning": turn.reasoning}] -%}
  {%- else -%}
    {%- set trained.messages = trained.messages + [turn] -%}
  {%- endif -%}
{%- endfor -%}
{%- set messages = trained.messages -%}
"""

_TOOL_PARSERS = {"<function=": "qwen3_coder", "<|tool_call>": "gemma4", '"parameters":': "llama3_json"}
"""vLLM's, by what a rendered call holds."""


def prepare_for_tools(tokenizer: Any) -> None:
    """Gives it a template that renders calls and only ever appends, and a parser. Raises ValueError if it cannot."""
    if not trl_templates.supports_tool_calling(tokenizer):
        if "<tool_call>" in (tokenizer.chat_template or ""):  # SmolLM3's asks for calls, and never renders one
            tokenizer.chat_template = _CALLS_AS_TEXT + tokenizer.chat_template
        elif tokenizer.eos_token == "<|im_end|>":
            say(f"The chat template of {tokenizer.name_or_path} has no tools, so Qwen2.5's takes its place.")
            tokenizer.chat_template = trl_templates.qwen2_5_chat_template  # plain ChatML, so it needs no new tokens
        else:
            raise ValueError("it cannot render them")
    if getattr(tokenizer, "response_template", None) is None:
        tokenizer.response_template = _response_template(tokenizer)
    if not trl_templates.is_chat_template_prefix_preserving(tokenizer):
        tokenizer.chat_template = trl_templates.get_training_chat_template(tokenizer)
    dated = _TODAY.sub(lambda call: repr(PROMPT_DATE.strftime(call[2])), tokenizer.get_chat_template())
    tokenizer.chat_template = dated.replace("strftime_now is defined", "true")


def as_trained(template: str, thinking: bool) -> str:
    """The template to save. It renders the trained prompt for a client that passes only messages and tools."""
    return _DEFAULTS.replace("THINKING", str(thinking).lower()) + _END_OF_DEFAULTS + without_defaults(template)


def without_defaults(template: str) -> str:
    return template.rpartition(_END_OF_DEFAULTS)[2]


def tool_parser(tokenizer: Any) -> str:
    """The `--tool-call-parser` of `vllm serve`."""
    call = _rendered(tokenizer, call_message("dummy", {}))
    return next((parser for mark, parser in _TOOL_PARSERS.items() if mark in call), "hermes")


def _response_template(tokenizer: Any) -> dict[str, Any]:
    """TRL knows a chat template by its whole text. These two kinds are known by how they render a call."""
    call = _rendered(tokenizer, call_message("dummy", {}))
    if call.endswith('{"name": "dummy", "parameters": {}}<|eot_id|>'):
        return _llama_3()
    try:
        known: dict[str, Any] = trl_templates.add_response_schema(tokenizer).response_template
    except ValueError:
        if not re.search(r'<tool_call>\s*\{"name": "dummy", "arguments": \{\}\}\s*</tool_call>', call):
            raise ValueError("no parser is known for the calls that it renders") from None
        return _hermes(tokenizer)
    return known


def _hermes(tokenizer: Any) -> dict[str, Any]:
    """Qwen3's, with the tokens that open and end this model's turn."""
    opening = _rendered(tokenizer, add_generation_prompt=True).removeprefix(_rendered(tokenizer))
    end = tokenizer.decode([trl_templates.get_chat_template_end_of_turn_token_id(tokenizer) or tokenizer.eos_token_id])
    template: dict[str, Any] = copy.deepcopy(trl_templates.qwen3_template)
    template["start_anchor"] = opening.partition("<think>")[0]
    template["fields"]["content"]["close_pattern"] = re.escape(end) + r"\s*"
    return template


def _llama_3() -> dict[str, Any]:
    """TRL's, and the other ways in which Llama writes a call: with a tag, with a `type`, and up to `<|eom_id|>`."""
    template: dict[str, Any] = copy.deepcopy(trl_templates.llama3_template)
    calls, end = template["fields"]["tool_calls"], r"<\|eo[tm]_id\|>\s*"
    start = r'(?:<\|python_tag\|>)?\{\s*(?:"type":\s*"function",\s*)?'
    calls["open_pattern"] = start + r'"name":\s*"(?P<name>[^"]+)",\s*"parameters":\s*'
    calls["close_pattern"] = r"\}\s*" + end
    template["fields"]["content"]["close_pattern"] = end
    return template


def _rendered(tokenizer: Any, *turns: dict[str, Any], **options: Any) -> str:
    return str(tokenizer.apply_chat_template([{"role": "user", "content": "dummy"}, *turns], tokenize=False, **options))
