"""Working under a locale that cannot spell what users and models write."""

import io
import os
import sys


def allow_any_text() -> None:
    """May start the command anew: Python fixes the encoding of arguments and file names when it starts."""
    if sys.getfilesystemencoding() == "ascii":
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="replace")
