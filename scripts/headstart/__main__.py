import sys

if not sys.flags.safe_path:
    del sys.path[0]  # the working folder, where a random.py would be taken for Python's

from headstart.cli import main

main()
