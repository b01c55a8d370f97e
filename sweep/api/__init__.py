"""The verbs of the command line, in Python. The only place where the other parts meet."""
