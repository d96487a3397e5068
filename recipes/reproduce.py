"""The experiment of docs/results.md: python recipes/reproduce.py --config recipes/reproduce.yaml"""

import sys

from vsrl.cli import REPRODUCE, run

if __name__ == "__main__":
    run("reproduce", REPRODUCE, sys.argv[1:])
