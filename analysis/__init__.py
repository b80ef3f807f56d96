"""The game, its record, and what can be learnt from it."""
