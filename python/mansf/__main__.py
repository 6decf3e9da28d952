"""The `mansf` command."""

import signal
import sys

from . import _core


def main() -> int:
    # Python would hold Ctrl-C back until the command has ended. A job that was told to ignore it still does.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _core.main(["mansf", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
