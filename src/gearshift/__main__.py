"""The `gearshift` command."""

import gc
import os
import sys

from gearshift.cli import signals, startup


def main() -> None:
    """Run the command line. Start-up makes little garbage, so the collector waits for much more."""
    _restart_in_utf8()
    signals.hold()  # an import that is cut short cannot be reported
    gc.set_threshold(200_000)
    sys.meta_path.insert(0, startup.OwnModuleFinder())
    startup.import_common_libraries()
    from gearshift.cli.main import dispatch

    status = dispatch(sys.argv[1:])
    signals.exit_on_stop(status)
    gc.freeze()  # the exit need not look through what the process is about to drop
    sys.exit(status)


def _restart_in_utf8() -> None:
    """With UTF-8 mode forced off in an ASCII locale, Python garbles every other name and argument."""
    if sys.getfilesystemencoding() == "ascii":
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])


if __name__ == "__main__":
    main()
