"""The same as `vsrl eval`: python eval/evaluate.py --config eval/planted.yaml"""

import sys

from vsrl.cli import main

if __name__ == "__main__":
    main(["eval", *sys.argv[1:]])
