"""One episode, typed line by line. Only good moves are kept, so a slip costs nothing."""

import re
import textwrap
from pathlib import Path

from vsrl.envs import EnvSetup, RunningEpisode
from vsrl.envs.actions import Answer, Call, write_action
from vsrl.eval.picture import draw_turns
from vsrl.records import Episode, Stop, Task
from vsrl.rewards import accuracy
from vsrl.rewards.outcome import final_answer

COMMANDS = """\
think TEXT   a thought, which goes with your next move
answer TEXT  ends the task
undo, skip, help, quit"""
BY_A_PERSON = "demonstrated"

_COMMAND = re.compile(r"(think|thought|answer)\b:?\s*(.*)", re.IGNORECASE)


class Refused(Exception):
    """The move is not taken. The message is for the person."""


class Console:
    def __init__(self, setup: EnvSetup, task: Task, picture: Path) -> None:
        self._setup, self._task, self._picture = setup, task, picture

    def play(self, turns: list[str]) -> Episode | None:
        """Go on from `turns`. None if the task is skipped; EOFError if the person quits."""
        running = self._replay(turns)
        thought = ""
        if running.failure:
            print(f"Skipped: {running.failure}")
            return None
        self._show(running, since=0)
        while running.stop is None:
            line = input("> ").strip()
            command = _COMMAND.fullmatch(line)
            if line.lower() == "quit":
                raise EOFError
            if line.lower() == "skip":
                return None
            if line.lower() in ("help", ""):
                print(usage(self._setup))
            elif line.lower() == "undo":
                running = self._replay(_turns(running)[:-1])
                thought = ""
                self._show(running)
            elif command and command[1].lower() != "answer":
                thought = command[2]
            else:
                try:
                    move = self._answer if command else self._call
                    running = move(_turns(running), thought, command[2] if command else line)
                    thought = ""
                    self._show(running)
                except Refused as refusal:
                    print(refusal)
        return _labelled(running.episode())

    def _call(self, turns: list[str], thought: str, line: str) -> RunningEpisode:
        typed = (f"Thought: {thought}\n" if thought else "") + f"Action: {line.removeprefix('Action:').strip()}"
        running = self._replay([*turns, typed])
        step = running.steps[-1]
        if step.error or not step.tool:
            raise Refused(f"Not taken: {step.error or 'it is no call.'} Type help for what you can do.")
        if (dialect := self._setup.settings.dialect) == "compact":
            return running
        arguments = {name: value for name, value in step.arguments.items() if value is not None}
        return self._replay([*turns, write_action(dialect, thought, Call(step.tool, named=arguments))])

    def _answer(self, turns: list[str], thought: str, text: str) -> RunningEpisode:
        task, dialect = self._task, self._setup.settings.dialect
        running = self._replay([*turns, write_action(dialect, thought, Answer(text))])
        if running.stop is not Stop.ANSWERED or final_answer(task, running.episode()) is None:
            raise Refused("Not taken: give one clear answer.")
        if task.answer is not None and accuracy(task, running.episode()) < 1:
            raise Refused("Not taken: the task has another answer. Look again, or skip it if its answer is wrong.")
        return running

    def _replay(self, turns: list[str]) -> RunningEpisode:
        """Tools' models are cached, so this is quick."""
        running = RunningEpisode(self._setup, self._task)
        if running.stop is None:
            for turn in turns:
                running.step(turn)
        return running

    def _show(self, running: RunningEpisode, since: int | None = None) -> None:
        if running.stop:
            return
        steps, opening = running.steps, running.opening
        observations = [opening, *(step.observation for step in steps if step.observation)]
        draw_turns(observations, _turns(running), self._picture, "Move")
        for number in range(len(steps) if since is None else since, len(steps) + 1):
            if number and since is not None:
                print(textwrap.indent(steps[number - 1].action, "policy | "))
            print(textwrap.indent(observations[number].as_text(), "  "))


def usage(setup: EnvSetup) -> str:
    return "\n".join([*(f"{tool.usage}: {tool.description}" for tool in setup.tools.values()), COMMANDS])


def _turns(running: RunningEpisode) -> list[str]:
    return [step.action for step in running.steps]


def _labelled(episode: Episode) -> Episode:
    task = episode.task
    if task.answer is not None:
        return episode
    answer = final_answer(task, episode) if task.choices else episode.answer
    label = {"answer": answer, "answer_source": BY_A_PERSON, "unlabelled": None}
    return episode.model_copy(update={"task": task.model_copy(update=label)})
