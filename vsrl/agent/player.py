"""A policy that only plays, whether it is local or on a server."""

from collections.abc import Callable, Sequence

from vsrl.agent.policy import Policy
from vsrl.agent.remote import RemotePlayer
from vsrl.agent.rollout import roll_out
from vsrl.endpoint_name import split_endpoint
from vsrl.envs import Environment
from vsrl.machine import Dtype
from vsrl.models import load_for_inference
from vsrl.records import Episode, Step, Task


class LocalPlayer:
    def __init__(self, name: str, environment: Environment, dtype: Dtype) -> None:
        vlm = load_for_inference(name, dtype)
        self.environment, self._policy = environment, Policy(vlm, environment)
        self.protocol = {"dtype": str(vlm.network.dtype).removeprefix("torch."), "device": vlm.device.type}

    def play(
        self,
        tasks: Sequence[Task],
        temperature: float,
        seeds: Sequence[str],
        max_steps: int | None = None,
        on_step: Callable[[Step], None] = lambda step: None,
    ) -> list[Episode]:
        return [each.episode for each in roll_out(self._policy, tasks, temperature, seeds, max_steps, on_step=on_step)]


Player = LocalPlayer | RemotePlayer


def load_player(name: str, environment: Environment, dtype: Dtype, concurrency: int = 1) -> Player:
    return (
        RemotePlayer(name, environment, concurrency) if split_endpoint(name) else LocalPlayer(name, environment, dtype)
    )
