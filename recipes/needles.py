"""The experiment on long videos in docs/results.md: python recipes/needles.py --config recipes/needles.yaml"""

import sys

from vsrl.cli import NEEDLES, run

if __name__ == "__main__":
    run("needles", NEEDLES, sys.argv[1:])
