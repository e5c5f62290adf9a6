#!/usr/bin/env python
"""Django's commands, against the same servers as `scanledger up`."""

import sys

from scanledger.cli import main

if __name__ == "__main__":
    sys.exit(main(["manage", *sys.argv[1:]]))
