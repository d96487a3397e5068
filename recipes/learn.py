"""The same as `vsrl learn`: accelerate launch recipes/learn.py --tasks questions.csv --output runs/mine"""

import sys

from vsrl.cli import main

if __name__ == "__main__":
    main(["learn", *sys.argv[1:]])
