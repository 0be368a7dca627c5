import sys

if not sys.flags.safe_path:
    # `python -m` puts the current folder first, where an unrelated schemas/ or workers/ would hide ours.
    sys.path.append(sys.path.pop(0))

from firstview.cli import main

main()
