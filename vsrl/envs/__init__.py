"""The environment that demonstrations, training, evaluation and Gymnasium all step."""

from vsrl.envs.environment import Environment
from vsrl.envs.investigation import Investigation
from vsrl.envs.settings import EnvSettings, EnvSource, load_settings

__all__ = ["EnvSettings", "EnvSource", "Environment", "Investigation", "load_settings"]
