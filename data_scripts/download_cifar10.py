"""Download CIFAR-10. Takes the options of `scratchnet data download cifar10`."""

import sys

from scratchnet.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["data", "download", "cifar10", *sys.argv[1:]]))
