"""What started this process, and whether it is the first of its job. Needs no torch."""

import os
from typing import Literal


def launcher() -> Literal["torchrun", "srun"] | None:
    """The innermost program that has started this process as one rank among others."""
    if "TORCHELASTIC_RUN_ID" in os.environ:
        return "torchrun"
    # A command typed into `srun --pty bash` inherits the step's variables, but is no task of it.
    typed = "SLURM_PTY_PORT" in os.environ and os.environ.get("SLURM_TASK_PID") != str(os.getpid())
    return "srun" if int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1 and not typed else None


def leads() -> bool:
    """By that launcher's count alone: under `srun torchrun`, the two number the nodes apart."""
    names = {"torchrun": ["RANK"], "srun": ["SLURM_PROCID"], None: ["NODE_RANK", "LOCAL_RANK"]}
    return all(os.environ.get(name, "0") == "0" for name in names[launcher()])
