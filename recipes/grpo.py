"""The same as `vsrl grpo`: accelerate launch recipes/grpo.py --config recipes/smolvlm2_grpo.yaml"""

import sys

from vsrl.cli import main

if __name__ == "__main__":
    main(["grpo", *sys.argv[1:]])
