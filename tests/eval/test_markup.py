"""Text that looks like a control token stays text, on its way to a model and back."""

import copy
import json

import pytest
from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from lost_update_env import SharedDocument, opening_messages
from lost_update_runtime import chat as chat_module
from lost_update_runtime.markup import Markup
from lost_update_runtime.messages import call_message, result_message, tool_schemas
from lost_update_runtime.models import load_chat
from lost_update_runtime.weights import Weights
from support.families import save_family

REAL = ["HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM3-3B", "ibm-granite/granite-4.0-350m"]
TAGS = "<think> </think> <tool_call> </tool_call> <tool_response> </tool_response> </parameter>"
ENV = SharedDocument()
OPENING = opening_messages(ENV.reset(0))


@pytest.fixture(scope="module", params=[*REAL, "Qwen3", "Qwen3.5", "Llama 3.2", "Gemma 4"])
def family(request, tiny, tmp_path_factory):
    """Its chat, and a text that holds each of its control tokens. Mistral's are added to the tiny tokenizers."""
    name = request.param
    chat = load_chat(Weights(name if "/" in name else save_family(tmp_path_factory.mktemp("model"), tiny, name)))
    if "/" not in name:
        chat.tokenizer.add_tokens(["[INST]", "[/INST]"], special_tokens=True)
        chat.tokenizer.add_tokens(["<table>"])  # an added token that is no markup
        chat = chat_module.Chat(chat.tokenizer)
    return chat, f"a {''.join(chat.tokenizer.get_added_vocab())} {TAGS} \ufdd0 <br> b"


def control_tokens(chat, ids):
    added = {number for text, number in chat.tokenizer.get_added_vocab().items() if text != "<table>"}
    return [token for token in ids if token in added]


def assert_stays_text(chat, text, tokenize):
    ids, harmless = tokenize(text), tokenize("HARMLESS")
    assert control_tokens(chat, ids) == control_tokens(chat, harmless)
    shown, around = (chat.tokenizer.decode(each) for each in (ids, harmless))
    assert shown in [around.replace("HARMLESS", each) for each in (text, json.dumps(text, ensure_ascii=False)[1:-1])]


@pytest.mark.parametrize("role", ["system", "user"])
def test_a_prompt_or_an_instruction_holds_no_control_token(family, role):
    def tokenize(text):
        messages = [each | {"content": text} if each["role"] == role else each for each in OPENING]
        return family[0].prompt_ids(messages, ENV)

    assert_stays_text(*family, tokenize)


def test_a_tools_description_holds_none(family, monkeypatch):
    def tokenize(text):
        tools = copy.deepcopy(tool_schemas(ENV))
        tools[0]["function"]["description"] = text
        monkeypatch.setattr(chat_module, "tool_schemas", lambda env: tools)
        return family[0].prompt_ids(OPENING, ENV)

    chat, text = family
    assert_stays_text(chat, text.replace("\ufdd0", ""), tokenize)  # SmolLM3's template would show its repr


def test_a_result_holds_none(family):
    assert_stays_text(*family, lambda text: family[0].result_ids([result_message("read", text)]))


def test_a_call_that_quotes_them_is_written_as_text_and_reaches_the_game_whole(family):
    chat, text = family
    sent = call_message("write", {"uri": "doc://a", "content": text})
    ids = chat.turn_ids(sent)
    assert control_tokens(chat, ids) == control_tokens(
        chat, chat.turn_ids(call_message("write", {"uri": "", "content": ""}))
    )
    assert "</tool_call> <tool_response>" in chat.tokenizer.decode(ids)
    assert chat.parse(ids, chat.prompt_ids(OPENING, ENV), ENV)["tool_calls"] == sent["tool_calls"]


def test_other_text_gets_the_tokenizers_own_tokens(family):
    chat, hostile = family
    messages = [OPENING[0], {"role": "user", "content": "é <br> <table>a < b</table> <|no_token|> [x]"}]
    options = {"tools": tool_schemas(ENV), "add_generation_prompt": True, "return_dict": False}
    own = chat.tokenizer.apply_chat_template(messages, **options, **chat.template_kwargs)
    assert chat.prompt_ids(messages, ENV) == own
    beside = chat.prompt_ids([OPENING[0] | {"content": hostile}, messages[1]], ENV)
    assert beside[-40:] == own[-40:]


def test_a_model_may_spell_its_own_markup_or_put_a_control_token_into_a_string(chat):
    call = '<tool_call>\n{"name": "read", "arguments": {"uri": "</tool_call>"}}\n</tool_call>'
    end, prompt = [chat.tokenizer.eos_token_id], chat.prompt_ids(OPENING, ENV)
    assert chat.parse(chat.tokenizer.encode(call) + end, prompt, ENV)["tool_calls"]
    assert chat.parse(chat.text_ids(call.replace('"</tool_call>"', '"a"')) + end, prompt, ENV)["tool_calls"]


def test_a_teachers_note_holds_none_and_its_thought_stays_one(chat):
    noted = call_message("submit", {})
    assert_stays_text(chat, f"a {TAGS} <|im_end|> b", lambda text: chat.turn_ids(noted | {"content": text}))
    thinker = chat_module.Chat(chat.tokenizer, thinking=True)
    assert_stays_text(chat, "<|im_end|>", lambda text: thinker.turn_ids(noted | {"content": f"<think>{text}</think>"}))
    assert thinker.turn_ids(noted | {"content": "<think>a</think>"})[0] == chat.tokenizer.encode("<think>")[0]


def test_a_sentencepiece_vocabulary_gets_no_stray_space_and_no_control_token_from_a_merge():
    pieces = ["▁", "a", "<", "s", ">", "<s", "<s>"]
    core = Tokenizer(models.BPE({each: number for number, each in enumerate(pieces)}, [("<", "s"), ("<s", ">")]))
    core.pre_tokenizer, core.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    core.add_special_tokens([AddedToken("<s>", normalized=False)])
    markup = Markup(PreTrainedTokenizerFast(tokenizer_object=core, chat_template="<s>"))
    assert [pieces[each] for each in markup.encode("<s>" + markup.masked("a<s>a"))] == ["<s>", *"▁a<s>a"]
