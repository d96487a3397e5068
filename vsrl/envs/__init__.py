"""The environment that demonstrations, training, evaluation and Gymnasium all step."""

from vsrl.envs.running import RunningEpisode
from vsrl.envs.settings import EnvSettings, EnvSource, load_settings
from vsrl.envs.setup import EnvSetup
