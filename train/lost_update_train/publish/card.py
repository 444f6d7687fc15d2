"""The model card, generated from a run and its evaluation."""

import json
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

from huggingface_hub import EvalResult, ModelCard, ModelCardData
from jinja2 import Environment, PackageLoader, StrictUndefined

from lost_update_env import TASKS
from lost_update_env.core.registry import in_order
from lost_update_env.mixes import weights_of
from lost_update_env.options import OPTIONS, is_path
from lost_update_eval.report.glossary import GAME, script_summary
from lost_update_eval.report.tables import (
    as_markdown,
    glossary_tables,
    markdown_text,
    markdown_verdict,
    reward_table,
    without_backticks,
)
from lost_update_eval.report.verdicts import NOISE, verdicts
from lost_update_eval.results.summary import CONTESTED, Section
from lost_update_runtime.adapters import model_class
from lost_update_runtime.backends import generation_config
from lost_update_runtime.chat import THINKING_TOKENS
from lost_update_runtime.options import THINKING_TEMPERATURE, ModelOptions
from lost_update_runtime.templates import tool_parser
from lost_update_runtime.vllm_backend import adapter_obstacle, lora_rank, max_lora_rank
from lost_update_runtime.weights import Weights, folder_of

from ..run.local_names import public_base
from ..settings.recipe import Recipe, game_options, split_settings, tasks_of
from .measurements import Measurements
from .origin import Origin

TURN_TOKENS = 1024
"""For an adapter whose config is not known."""


def base_licence(base: str) -> dict[str, Any]:
    """The keys of the base model's card that give it. `license: other` needs its name and a link beside it."""
    card = folder_of(base, ["README.md"]) / "README.md"
    data = ModelCard.load(card, ignore_metadata_errors=True).data.to_dict() if card.is_file() else {}
    found = {key: data[key] for key in ("license", "license_name", "license_link") if data.get(key)}
    if (link := found.get("license_link")) and "://" not in str(link) and not Path(base).is_absolute():
        found["license_link"] = f"https://huggingface.co/{base}/blob/main/{link}"  # a file of the base's repository
    return found


def make_card(
    origin: Origin,
    measured: Measurements,
    location: str,
    *,
    uploaded: bool,
    source: str | None,
    merged: bool,
    transcripts: bool,
) -> str:
    """`location` is the repository, or else the name of the folder."""
    weights, digest, chat = origin.weights, origin.digest, origin.chat
    config, sections = origin.config or {}, measured.sections
    base, licence_keys = public_base(weights), base_licence(weights.base)
    licence = licence_keys.get("license_name") or licence_keys.get("license")
    title = Path(location).name
    results = [
        EvalResult(
            task_type="reinforcement-learning",
            dataset_type="lost-update",
            dataset_name=f"Lost Update {tier}: {section.conditions}",
            dataset_config=tier,
            dataset_split=section.conditions.split,
            dataset_args=section.conditions.named_options() | {"seeds": cell.seeds, **(row.sampling or {})},
            metric_type="mean_reward",
            metric_name="Mean reward",
            metric_value=round(cell.reward.mean, 4),
        )
        for section in sections
        for row in section.rows
        for tier, cell in row.cells.items()
        if row.weights == digest and cell.reward
    ]
    data = ModelCardData(
        model_name=title,
        base_model=base if base == weights.base else None,  # the Hub refuses a folder's name here
        **licence_keys,
        library_name="peft",
        pipeline_tag="text-generation",
        tags=[*(["trl", "grpo"] if origin.grpo_steps else []), "lora", "tool-use", "concurrency-control"],
        eval_results=results,
    )
    recipe, _ = split_settings(config)
    tiers = tasks_of(recipe)
    varied = any(task.takes_variations for task in TASKS.values() if task.name in tiers)
    parser = tool_parser(chat.tokenizer)
    templates = Environment(loader=PackageLoader(__package__, "."), undefined=StrictUndefined)
    body = templates.get_template("card.md").render(
        title=markdown_text(title),
        base=markdown_text(base),
        base_literal=json.dumps(base),
        model_class=model_class(weights.base, weights.adapter).__name__,
        tool_parser=parser,
        stop_ids=chat.stop_ids(generation_config(weights.base)),
        sampling=f"do_sample=True, temperature={THINKING_TEMPERATURE}" if chat.thinking else "do_sample=False",
        location=json.dumps(location if uploaded else "."),
        download=shlex.join(["hf", "download", location, "--local-dir", title]) if uploaded else None,
        folder=shlex.quote(title),
        source=source,
        sections=[_shown(section, digest) for section in sections],
        tasks=_tasks(sections),
        scripts=_scripts(sections),
        game=GAME,
        noise=NOISE,
        measured=measured,
        transfer=measured.transfer and as_markdown(measured.transfer),
        drift=measured.drift and as_markdown(measured.drift),
        again=_eval_flags(sections, digest, chat.thinking) if transcripts else None,
        digest=digest,
        serve=_serve_command(weights, base, parser),
        turn_tokens=config.get("max_turn_tokens") or TURN_TOKENS + THINKING_TOKENS * chat.thinking,
        merged=merged,
        transcripts=transcripts,
        replays=transcripts and any(row.records[0].can_be_replayed for section in sections for row in section.rows),
        training=_training(origin, recipe) if origin.config else None,
        by_grpo=origin.step > 0,
        tier=json.dumps("T1" if varied else tiers[0]),
        options=_snippet_options(recipe, varied),
        setting=_setting(recipe, by_grpo=origin.step > 0) if origin.config else None,
        from_adapter=recipe.adapter not in (None, "warm-start"),
        trained_before=bool(recipe.adapter or recipe.warm_start_steps),
        licence=f"It is under its base model's licence{f', {markdown_text(licence)}' if licence else ''}.",
    )
    return f"---\n{data.to_yaml()}\n---\n\n{body}\n"


def _serve_command(weights: Weights, base: str, parser: str) -> str | None:
    """vLLM takes the base model's template unless it is given the adapter's. None where it cannot serve the adapter."""
    if weights.adapter is None or adapter_obstacle(weights, "auto"):
        return None
    rank = max_lora_rank(lora_rank(weights.adapter))
    return (
        f"vllm serve {shlex.quote(base)} --host 127.0.0.1 --enable-lora --lora-modules adapter=. \\\n"
        f"  --max-lora-rank {rank} --chat-template chat_template.jinja --generation-config vllm \\\n"
        f"  --enable-auto-tool-choice --tool-call-parser {parser}"
    )


def _shown(section: Section, digest: str) -> dict[str, Any]:
    own = {row.label for row in section.rows if row.weights == digest}
    return {
        "conditions": markdown_text(str(section.conditions)),
        "verdicts": [markdown_verdict(verdict) for verdict in verdicts(section) if verdict.policy in own],
        "table": as_markdown(reward_table(section)),
    }


def _tasks(sections: list[Section]) -> str:
    tables = [glossary_tables(section)[0] for section in sections]
    return as_markdown(tables[0]._replace(rows=list({row[0]: row for table in tables for row in table.rows}.values())))


def _scripts(sections: list[Section]) -> list[str]:
    plays = {
        row.label: script_summary(row.script, row.cells, section.conditions.options.style)
        for section in sections
        for row in section.rows
        if row.script
    }
    return [
        f"The script {markdown_text(label)}: {markdown_text(without_backticks(play))}." for label, play in plays.items()
    ]


def _eval_flags(sections: list[Section], digest: str, thinking: bool) -> str | None:
    """Those that play the adapter's first table again, unless that needs something of its author's."""
    own = [(section, row) for section in sections for row in section.rows if row.weights == digest]
    section, row = max(own, key=lambda pair: pair[0].conditions.options.rules_version)
    options, tiers = section.conditions.options, [tier for tier in row.cells if tier != CONTESTED]
    if any(record.holds_own_material for record in row.records):
        return None
    flags = ["--tiers", ",".join(tiers), "--episodes", str(max(cell.seeds for cell in row.cells.values()))]
    for name, option in OPTIONS.items():
        if not option.derived and (value := getattr(options, name)) != option.default:
            flags += [f"--{name.replace('_', '-')}", *([] if value is True else [str(value)])]
    if section.conditions.split != "test":
        flags += ["--split", section.conditions.split]
    if trials := max(record.trial for record in row.records):
        flags += ["--trials", str(trials + 1)]
    sampling, usual = row.sampling or {}, ModelOptions(THINKING_TEMPERATURE if thinking else 0).sampling(dtype="auto")
    for name, default in usual.items():
        if sampling.get(name, default) != default:
            flags += [f"--{name.replace('_', '-')}", str(sampling[name])]
    if sampling.get("thinking", thinking) != thinking:
        flags += ["--no-thinking" if thinking else "--thinking"]
    return shlex.join(flags)


def _training(origin: Origin, recipe: Recipe) -> str:
    start = _start(recipe)
    if origin.expert_steps:
        start += f", and then {origin.expert_steps} steps on the expert's corrections"
    made = f"{origin.grpo_steps} GRPO steps from {start}" if origin.grpo_steps else f"No GRPO, only {start}"
    text = f"{made}, under {recipe.rules} rules"
    if origin.run is None:
        return f"{text}."
    manifest = origin.run.read_manifest()
    versions = ", ".join(f"{name} {manifest['versions'][name]}" for name in ("trl", "transformers", "peft"))
    commit = f", at commit {manifest['commit']}" if manifest["commit"] else ""
    return f"{text}, with {versions}{commit}."


def _start(recipe: Recipe) -> str:
    if recipe.warm_start_episodes:
        return f"{'an earlier adapter and ' if recipe.adapter else ''}a warm start on another policy's episodes"
    if recipe.adapter == "warm-start" or (recipe.warm_start_steps and not recipe.adapter):
        return "a warm start on scripted transcripts"
    if recipe.warm_start_steps:
        return "an earlier adapter and a warm start on scripted transcripts"
    return "an earlier adapter" if recipe.adapter else "the base model"


def _setting(recipe: Recipe, *, by_grpo: bool) -> str:
    documents = (
        "its author's own documents"
        if recipe.documents
        else f"{' and '.join(weights_of('size', recipe.size))} generated documents"
    )
    rival = "a model as the rival on T1, and scripts elsewhere" if recipe.rival and by_grpo else "a scripted rival"
    imitated = recipe.warm_start_mix if recipe.warm_start_steps and not recipe.warm_start_episodes else {}
    tasks = ", ".join(in_order([*(tasks_of(recipe) if by_grpo else ()), *imitated])) or "another policy's episodes"
    dialects = ", ".join(
        "its author's own" if is_path(name) else name for name in weights_of("dialect", recipe.dialect)
    )
    dialects = "those of its author's MCP server" if recipe.mcp_server and by_grpo else dialects
    formats = "" if recipe.documents else f"; formats: {', '.join(weights_of('format', recipe.format))}"
    return markdown_text(f"{tasks}, with {documents} and {rival} (tools: {dialects}{formats})")


def _snippet_options(recipe: Recipe, varied: bool) -> str:
    """Those that the adapter was trained with. A reader does not have its author's files.

    Of a mix of tools it takes the default ones, since a random dialect is the hardest case.
    """
    shipped = {name: weight for name, weight in weights_of("dialect", recipe.dialect).items() if not is_path(name)}
    dialect = "default" if "default" in shipped else max(shipped, key=shipped.__getitem__, default="default")
    game = game_options(replace(recipe, documents=None, documents_digest=None, dialect=dialect))
    given = {"rules": game.rules, "size": game.size, "budget": game.budget} | (game.variations if varied else {})
    return ", ".join(f"{name}={json.dumps(value)}" for name, value in given.items())
