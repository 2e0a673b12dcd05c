"""The context: the record that an entry shares with the compiled code under it.

Each field is a 64-bit word, at these offsets. The entry's own fields follow from SIZE.
"""

from cnp.prelude import Final

# Set by the entry.
STACK_LIMIT: Final = 0  # a function that calls, or whose frame is not small, checks this first
COUNTDOWN: Final = 8  # 16 bits of work until the next poll; `enter` reads it and writes it back
POLL: Final = 16  # a PRESERVING function, called when the countdown wraps
TRANSFER: Final = 24  # MAX_SIGNATURE_BYTES for the arguments and results that miss a register
PENDING: Final = 32  # if not zero, an exception is waiting, and the poll unwinds

# Set by compiled code.
RECORD: Final = 40  # the record of the LINKED call that is starting
TRAP_SITE: Final = 48  # position * TRAP_KINDS + kind, which is never zero
TRAP_PROGRAM: Final = 56  # the key that the trapping program was generated with
ENTRY_FRAME: Final = 64
ENTRY_STACK: Final = 72
ENTRY_RESUME: Final = 80

# Set by the entry too. Each is the address of a byte that is not zero when a poll should not wait.
PYTHON_ALARM: Final = 88  # a signal has come, a thread wants the GIL, or PENDING is set
CANCEL_ALARM: Final = 96

SIZE: Final = 104

# How far below STACK_LIMIT compiled code may still write.
UNCHECKED_STACK: Final = 2048
