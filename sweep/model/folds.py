"""A row's fold is the one that validates on it, counted from 0, or one of these."""

TEST = -1  # it only scores the winner
ALWAYS_TRAIN = -2  # every fold trains on it
