"""Playing policies in the Lost Update game, and reporting on them."""

from .evaluation import Evaluation, evaluate
from .runtime.options import ModelOptions

__all__ = ["Evaluation", "ModelOptions", "evaluate"]
