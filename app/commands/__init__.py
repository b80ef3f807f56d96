"""One module a command, and two that they share. A command imports the library only when it runs, for a fast --help."""
