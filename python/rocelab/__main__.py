"""The `rocelab` command."""

import shutil
import signal
import sys
import sysconfig

from . import _native


def main() -> int:
    # Python's handler would only run once the program had ended.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    program = sys.argv[0]
    if __name__ == "__main__":
        # Slurm tasks and a lab's agents are started by this path.
        scripts = sysconfig.get_path("scripts")
        program = shutil.which("rocelab", path=scripts) or "rocelab"
    return _native.main([program, *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
