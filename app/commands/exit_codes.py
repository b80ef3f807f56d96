"""What a command returns to the shell."""

DONE = 0
VIOLATED = 1  # A proved bound is violated, and nothing else gives this code.
MISTAKE = 2  # In the options or the data.
FAULT = 70  # In regretlab: EX_SOFTWARE of sysexits.h.
INTERRUPTED = 130  # What a shell shows for SIGINT.
CLOSED_PIPE = 141  # What a shell shows for SIGPIPE.
