"""The same as `vsrl generate`: python data_gen/generate.py --config data_gen/planted.yaml"""

import sys

from vsrl.cli import main

if __name__ == "__main__":
    main(["generate", *sys.argv[1:]])
