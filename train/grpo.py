"""GRPO on the Lost Update game, with a LoRA adapter.

    accelerate launch train/grpo.py [--config NAME_OR_PATH] [--dry-run] [--any_field VALUE]

With the shipped recipes, exactly this runs:

1. If the recipe has a warm start, the adapter first imitates scripted transcripts.
2. The curriculum picks each step's episodes. The policy plays each `num_generations` times, at temperature 1.
3. A rollout's return is the game's score, less `turn_cost` for each spare call, or 0 if it was cut for looping. Its
   advantage is that less its group's mean, with no division by the spread.
4. The loss is DAPO's: minus the advantage times the log-probability of each of the model's own tokens, averaged over
   all such tokens of the step. There is no critic. Only `discovery` takes several steps on a batch, and so clips.
5. There is no KL term on the rollouts. `anchor` adds one on ordinary text. Under vLLM, each token is weighted by the
   truncated ratio of the trainer's probability to vLLM's.
6. With `forks`, a group whose scores are all equal is forked. With `expert`, the oracle labels the states that the
   policy reached. Both add the loss that rl/lessons.py states. The first `expert_steps` steps have no other loss.
"""

from collections.abc import Sequence

from lost_update_env.errors import reported
from lost_update_eval.results.runs import Run
from lost_update_train.lora import load_policy, save_final
from lost_update_train.regulariser import KlRegulariser
from lost_update_train.rl.callback import CurriculumCallback
from lost_update_train.rl.rival import ModelRival
from lost_update_train.rl.trainer import LostUpdateTrainer
from lost_update_train.run.folder import TrainedOnInCheckpoints
from lost_update_train.run.resume import CurrentSchedule, latest
from lost_update_train.settings.plan import Plan
from lost_update_train.sft.warm_start import warm_started
from lost_update_train.start import plan_from_flags, running


def main(argv: Sequence[str] | None = None, prog: str = "train/grpo.py") -> None:
    with reported():
        if plan := plan_from_flags(argv, prog):  # the config, with every check made. None after a dry run
            running(plan, train)  # in its folder, unless it has finished there already


def train(plan: Plan, run: Run) -> None:
    recipe, args = plan.recipe, plan.args
    start = warm_started(plan, run)

    # Trainer would load only the reference adapter of a checkpoint that has one, so the policy is loaded here.
    checkpoint = latest(run.checkpoints())
    model = load_policy(start.with_adapter(checkpoint), recipe, args.seed)

    if args.max_steps:
        curriculum = CurriculumCallback(recipe, args, plan.chat, run, checkpoint)
        trainer = LostUpdateTrainer(
            model,
            args=args,
            processing_class=plan.chat.tokenizer,
            environment_factory=plan.environment,  # SharedDocument, or the tools of the recipe's MCP server
            train_dataset=curriculum.slots(),
            eval_dataset=curriculum.validation_episodes(),
            choose_episodes=curriculum.choose_episodes,
            choose_rivals=ModelRival(plan, model, curriculum.rival_counts) if recipe.rival else list,
            on_rollouts=curriculum.collect,
            callbacks=[curriculum, CurrentSchedule(), TrainedOnInCheckpoints(run)],
            speed=recipe,
            signal=recipe,
            regulariser=KlRegulariser(plan) if recipe.anchor else None,
        )
        trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))

    save_final(model, plan, run)


if __name__ == "__main__":
    main()
