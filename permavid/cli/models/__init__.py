"""The model options that several commands share, and the models that they name. This is not a command."""

from .checks import check_models
from .identity import model_settings
from .loading import load_captioner, load_editor, load_generator, load_predictor, trained_for
from .options import add_model_options

__all__ = [
    "add_model_options",
    "check_models",
    "load_captioner",
    "load_editor",
    "load_generator",
    "load_predictor",
    "model_settings",
    "trained_for",
]
