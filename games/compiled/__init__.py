"""The game in compiled blocks of rounds, for a `Rule` whose parts all have kernels."""
