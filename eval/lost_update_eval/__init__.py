"""Playing policies in the Lost Update game, and reporting on them."""

from lost_update_runtime.options import ModelOptions

from .evaluation import Evaluation, evaluate

__all__ = ["Evaluation", "ModelOptions", "evaluate"]
