"""An episode of an agent with tools of its own, which knows nothing of the game."""

from contextlib import closing
from threading import Event

from lost_update_env.core.file_game import FileGame, file_episode, file_name, plain_task
from lost_update_env.tools.shared_document import playing
from lost_update_runtime.rollout import Rollout

from ...policy import Command
from ...workspace.folder import Workspace
from ...workspace.process import Process
from ...workspace.quiet import QuietClock

SECONDS_BETWEEN_LOOKS = 0.01
MOST_VERSIONS = 50


def play_in_folder(command: Command, aborted: Event, rollout: Rollout) -> tuple[str | None, str]:
    """What went wrong, if anything, and the end of the program's output. A fault hides no harm."""
    game = FileGame(episode := file_episode(rollout.key.seed, rollout.key.tier, rollout.env.episode.options))
    task = plain_task(episode)
    rollout.env, rollout.messages = playing(game), [{"role": "user", "content": task}]
    with closing(Workspace(file_name(episode), game.text or "", repository=True)) as workspace:
        with closing(workspace.start(command.words, command.timeout, instruction=task)) as process:
            is_unrecorded = _watch(game, workspace, process, aborted)
        contents = workspace.contents()
        if workspace.file.touched() or is_unrecorded or contents.text != game.text:
            game.touched_freely(*contents)
        fault = process.fault or workspace.overflow(now=True)
    if fault and not game.grade().clobbers:
        rollout.error = fault
    return fault, process.last_output


def _watch(game: FileGame, workspace: Workspace, process: Process, aborted: Event) -> bool:
    """What the agent does to the file with no pause counts as one act. Returns whether one is under way."""
    clock, file = QuietClock(process.child.pid), workspace.file
    acting = waiting = False
    while process.running and not aborted.wait(SECONDS_BETWEEN_LOOKS):
        process.fault = workspace.overflow()
        if file.touched():
            acting = waiting = True
            clock.restart()
        elif waiting and clock.has_run_out():
            contents = workspace.contents()
            clock.restart()
            if file.touched():  # while it was being read
                acting = True
                continue
            if acting:
                game.touched_freely(*contents)
            acting, text = False, game.rival_text()
            if text is not None and file.put(text, patient=True):
                game.rival_wrote()
                text = None
            waiting = text is not None
            if sum(each.author == "agent" and each.action == "write" for each in game.events) > MOST_VERSIONS:
                process.fault = f"the program wrote the file more than {MOST_VERSIONS} times"
    return acting
