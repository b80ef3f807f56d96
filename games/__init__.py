"""Playing a game, its record, and saving both."""
