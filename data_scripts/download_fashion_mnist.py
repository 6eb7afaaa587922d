"""Download Fashion-MNIST. Takes the options of `scratchnet data download fashion-mnist`."""

import sys

from scratchnet.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["data", "download", "fashion-mnist", *sys.argv[1:]]))
