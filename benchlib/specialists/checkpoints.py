"""Which pretrained model a specialist uses."""

import os
from typing import Any

from benchlib.weights import pipeline

MODELS = {  # for each method that has one: the variable that overrides its model, and the default
    "likeness": ("BENCHLIB_FEATURE_MODEL", "facebook/dinov2-small"),
    "nearness": ("BENCHLIB_DEPTH_MODEL", "depth-anything/Depth-Anything-V2-Small-hf"),
}
PIPELINES = {"likeness": "image-feature-extraction", "nearness": "depth-estimation"}


def weights(method: str) -> str:
    """The Hub name or the folder of the model behind a method."""
    variable, default = MODELS[method]
    return os.environ.get(variable) or default


def network(method: str) -> Any:
    """The transformers pipeline behind a method. Raises a BenchlibError if it cannot be loaded."""
    return pipeline(PIPELINES[method], weights(method))
