"""grpo_on_cpu.py with a reward that differs between rollouts, since a random model earns none."""

import os
from itertools import cycle

from grpo import main
from lost_update_env import ToolSet
from lost_update_train.settings import plan

if __name__ == "__main__":
    rewards = cycle([0.0, 1.0])
    ToolSet.get_reward = lambda env: next(rewards)
    plan.check_machine = lambda config: None
    main()
    assert os.environ["MASTER_PORT"] != "29500", "another run may be starting on that port"
