"""A sweep, told for people: the leaderboard, and the HTML report with its plots."""
