"""A policy whose name and words try to become markup."""

from lost_update_runtime.messages import call_message

NASTY = "</script><script>window.hacked=1</script><img src=x onerror=window.hacked=1>"
NASTY += " **b** _i_ [a](http://x) | $\\x$ \x1b[2J"


def nasty_play(rollouts):
    for rollout in rollouts:
        rollout.take(
            call_message("write", {"uri": rollout.env.episode.uri, "content": {NASTY: NASTY}}) | {"content": NASTY}
        )
        yield rollout
