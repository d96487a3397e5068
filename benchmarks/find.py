"""How often `find` picks a right frame among four of one video, or rightly says that none shows the thing."""

import argparse
import json
from collections import Counter
from pathlib import Path

from vsrl.perception import Perception, PerceptionSettings
from vsrl.tools.observer import gist
from vsrl.tools.recall import does_it_show, likeliest
from vsrl.video import Clip

# For each video: the seconds of its candidates, and those that show each thing. They are model-labelled.
SEARCHES: dict[str, tuple[list[int], dict[str, list[int]]]] = {
    "6037747123.mp4": (
        [3, 10, 17, 26],
        {"a person on grass": [26], "a white seat": [17], "trees": [26], "a dog": [], "a boat": []},
    ),
    "3263908208.mp4": (
        [1, 5, 9, 12],
        {"a sailing boat": [1, 5, 9, 12], "a dolphin": [], "a bridge": [], "a kayak": []},
    ),
    "bottle-detection.mp4": (
        [2, 12, 22, 33],
        {
            "a hand": [12],
            "a person holding a bottle": [12],
            "exactly two bottles": [33],
            "a cup": [],
            "a red bottle": [],
        },
    ),
    "car-detection.mp4": (
        [2, 6, 17, 27],
        {"a car": [6, 17, 27], "a red car": [17], "two cars": [17], "a person": [], "a bicycle": [], "a truck": []},
    ),
    "one-by-one-person-detection.mp4": (
        [1, 20, 60, 100],
        {
            "a person": [60, 100],
            "a woman with blonde hair": [60],
            "a person in a grey top": [100],
            "a woman with black hair": [100],
            "a cat": [],
            "a sofa": [],
        },
    ),
    "pets09_s2l1.avi": ([5, 25, 50, 70], {"a lamp post": [5, 25, 50, 70], "a dog": [], "a bus": [], "an umbrella": []}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--footage", type=Path, required=True, help="the folder that holds videos/")
    parser.add_argument("--observer", default=PerceptionSettings().observer)
    options = parser.parse_args()
    perception = Perception(PerceptionSettings(observer=options.observer))
    counts: dict[str, Counter[str]] = {"find": Counter(), "the first yes": Counter()}
    for name, (times, things) in SEARCHES.items():
        clip = Clip(str(options.footage / "videos" / name))
        for thing, right in things.items():
            prompts = [does_it_show(thing, clip.frame(time, perception.settings.observer_size)) for time in times]
            replies = map(gist, perception.observe(prompts))
            picks = {
                "find": likeliest(perception.log_odds_of_yes(prompts)),
                "the first yes": next((index for index, reply in enumerate(replies) if reply == "yes"), None),
            }
            for way, pick in picks.items():
                if pick is None:
                    outcome = "missed" if right else "rightly not found"
                else:
                    outcome = "found" if times[pick] in right else "wrong frame" if right else "found what is absent"
                counts[way][outcome] += 1
                print(f"{way}: {thing}: {outcome}", flush=True)
    print(json.dumps(counts, indent=2))


if __name__ == "__main__":
    main()
