"""Download MNIST. Takes the options of `scratchnet data download mnist`."""

import sys

from scratchnet.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["data", "download", "mnist", *sys.argv[1:]]))
