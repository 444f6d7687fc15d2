"""Stands in for TRL's driver of vLLM, so that a GPU recipe runs as it is. It cannot show that vLLM accepts anything."""

import inspect
from types import SimpleNamespace

from trl.generation.vllm_generation import VLLMGeneration

from lost_update_env import SCRIPTS, SharedDocument
from lost_update_eval.runtime.chat import Chat
from lost_update_train.rl import grpo
from lost_update_train.settings import plan

LOGPROBS = "processed_logprobs"


class ScriptedVllm:
    """Every other rollout is the oracle's, and the rest submit at once. So every group is mixed."""

    def __init__(self, **settings):
        inspect.signature(VLLMGeneration).bind(**settings)
        self.settings, self.syncs, self.trainer, self._turns = settings, 0, None, {}
        limits = SimpleNamespace(max_model_len=settings["max_model_length"])
        self.llm = SimpleNamespace(llm_engine=SimpleNamespace(model_config=limits))
        self.return_sampling_mask = False
        self.vllm_client = SimpleNamespace(get_server_info=lambda: {"model_config": {"logprobs_mode": LOGPROBS}})

    def sync_weights(self):
        self.syncs += 1

    def generate(self, prompts, images, num_generations, profiler):
        if prompts and tuple(prompts[0]) not in self._turns:
            pairs = zip(prompts, self.trainer.environments, strict=True)
            turns = [self._first_turn(("oracle", "noop")[n % 2], *pair) for n, pair in enumerate(pairs)]
        else:
            turns = [list(self._turns[tuple(prompt)]) for prompt in prompts]
        return prompts, turns, [[[-7.0]] * len(turn) for turn in turns], None, None

    def _first_turn(self, script, prompt, played):
        env = SharedDocument(**vars(played.episode.options))
        env.reset(played.episode.seed, played.episode.tier)
        chat = Chat(self.trainer.processing_class, self.trainer.chat_template_kwargs["enable_thinking"])
        ids, turns = chat.transcript(SCRIPTS[script], env)
        assert ids[: turns[0].start] == prompt
        self._turns |= {tuple(ids[: turn.start]): ids[turn.start : turn.stop] for turn in turns[1:]}
        return ids[turns[0].start : turns[0].stop]


def script_vllm(monkeypatch):
    """Returns the list to which each run's stand-in is added."""
    engines, build = [], grpo.build_trainer

    def build_trainer(*arguments):
        trainer = build(*arguments)
        if trainer.use_vllm:
            trainer.vllm_generation.trainer = trainer
            engines.append(trainer.vllm_generation)
        return trainer

    monkeypatch.setattr("trl.trainer.grpo_trainer.VLLMGeneration", ScriptedVllm)
    monkeypatch.setattr(plan, "check_machine", lambda config: None)
    monkeypatch.setattr(grpo, "build_trainer", build_trainer)
    return engines
