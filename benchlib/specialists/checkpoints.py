"""Which pretrained model a specialist uses."""

import os

MODELS = {  # for each method that has one: the variable that overrides its model, and the default
    "likeness": ("BENCHLIB_FEATURE_MODEL", "facebook/dinov2-small"),
    "nearness": ("BENCHLIB_DEPTH_MODEL", "depth-anything/Depth-Anything-V2-Small-hf"),
}


def weights(method: str) -> str:
    """The Hub name or the folder of the model behind a method."""
    variable, default = MODELS[method]
    return os.environ.get(variable) or default
