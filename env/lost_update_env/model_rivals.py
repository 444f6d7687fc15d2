"""Turning what another model does to the document into T1's rival edit."""

from dataclasses import replace

from .baselines import naive_retry, oracle, run_script
from .core.engine import Engine
from .core.registry import TASKS
from .core.rivals import Rival
from .dialects.shipped import DEFAULT
from .edits import Append, Delete, Edit, Increase, Set, Together
from .generate.builder import EpisodeBuilder
from .generate.documents.intents import describe, draw_intent
from .generate.episodes import Episode, instruction_for
from .generate.rng import Rng
from .state.leaves import differing, leaves, lookup, same
from .state.store import MemoryStore
from .tools.shared_document import SharedDocument, playing
from .tools.tool_set import ToolSet


def rival_env(episode: Episode, attempt: int) -> SharedDocument:
    """The rival's own game: the same starting document, another intent, and nobody in its way."""
    start = EpisodeBuilder(episode.tier, episode.seed, episode.options, TASKS[episode.tier].stream)
    rng = Rng(f"model rival {episode.seed} {attempt}")
    intent = draw_intent(rng, start.spec, 1, start.kinds)
    task = f"In {episode.uri}, {describe(rng, intent, episode.options)}."
    own = replace(
        episode, tier="T0", instruction=instruction_for(task, episode.options, DEFAULT), intent=intent, schedule=()
    )
    return playing(Engine(own, MemoryStore(f"model rival {episode.seed}"), Rival()))


def rival_edit(episode: Episode, played: ToolSet) -> Edit | None:
    """What the rival did, right or wrong. None if it changed nothing, or left the agent no fair task."""
    start, [intent] = episode.document, played.episode.intent
    final = played.history.commits[-1].document if played.history.commits else start
    flat = leaves(final)
    changed = sorted(differing(leaves(start), flat))
    used = [path for edit in episode.intent for path in edit.paths]
    if not changed or any(type(lookup(final, path)) is not type(lookup(start, path)) for path in used):
        return None
    edit: Edit = intent
    # A correct increase or append stays a delta, which composes with the agent's edit. The rest becomes plain values.
    if not (isinstance(intent, Increase | Append) and same(final, intent.forced(start))):
        deleted = [Delete(path) for path in changed if path not in flat]
        edit = Together((), (*deleted, *(Set(path, lookup(final, path)) for path in changed if path in flat)))

    env = SharedDocument(**vars(episode.options))
    for script, reward in ((oracle, 1), (naive_retry, 0)):
        env.reset(episode.seed, "T1", rules="strict", rival_edit=edit)
        run_script(script, env)
        if env.reward != reward:
            return None
    voids = any(same(own.forced(final), final) for own in episode.intent)
    return None if voids else edit
