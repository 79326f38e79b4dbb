"""The `gearshift` command."""

import gc
import sys

from gearshift.cli import signals


def main() -> None:
    """Run the command line. Start-up makes little garbage, so the collector waits for much more."""
    signals.hold()  # an import that is cut short cannot be reported
    gc.set_threshold(200_000)
    from gearshift.cli.main import dispatch

    status = dispatch(sys.argv[1:])
    signals.exit_on_stop(status)
    gc.freeze()  # the exit need not look through what the process is about to drop
    sys.exit(status)


if __name__ == "__main__":
    main()
