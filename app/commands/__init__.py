"""One module a command. Each imports the library only when it runs, so that --help stays fast."""
