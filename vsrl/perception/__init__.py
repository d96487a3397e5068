"""Models that look and listen on a policy's behalf. This package imports torch only when one is first used."""

from vsrl.perception.detection import Detection
from vsrl.perception.perception import Perception
from vsrl.perception.settings import PerceptionSettings
