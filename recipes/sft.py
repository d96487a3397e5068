"""The same as `vsrl sft`: accelerate launch recipes/sft.py --config recipes/smolvlm2_sft.yaml"""

import sys

from vsrl.cli import main

if __name__ == "__main__":
    main(["sft", *sys.argv[1:]])
