"""Recognises the escape sequences that a terminal sends: keys, mouse and focus reports, and replies."""

import re

# The shapes are those of ECMA-48, section 5.4 and 5.6, and of xterm's "Control Sequences".
SEQUENCE = re.compile(
    r"""\x1b(?:
        \[M[^\x00-\x1f]{3}                                      # a mouse report in the X10 form
      | \[\[[A-E]                                               # a function key of the Linux console
      | \[[0-9]{1,2}\$                                          # a shifted key of rxvt
      | \[(?!M|\[)[0-?]*[ -/]*[@-~]                             # CSI
      | O[0-9;]*[@-~]                                           # SS3
      | (?:\][0-9lL]|P[ -?|]|[_^X])[^\x00-\x1f]*(?:\x07|\x1b\\) # OSC, DCS, APC, PM and SOS
    )""",
    re.VERBOSE,
)
"""A whole sequence."""

BEGINNING = re.compile(
    r"""\x1b(?:
        \[M[^\x00-\x1f]{0,2}
      | \[\[
      | \[[0-?]*[ -/]*
      | O[0-9;]*
      | (?:\][0-9lL]|P[ -?|]|[_^X])[^\x00-\x1f]*(?:\x1b\Z)?
      | [\]P]\Z
    )""",
    re.VERBOSE,
)
"""The start of a sequence that has not ended."""
