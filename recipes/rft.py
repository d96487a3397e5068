"""The same as `vsrl rft`: accelerate launch recipes/rft.py --config recipes/smolvlm2_rft.yaml"""

import sys

from vsrl.cli import main

if __name__ == "__main__":
    main(["rft", *sys.argv[1:]])
