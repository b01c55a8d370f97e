"""The HTTP API. `server.py` starts it, and `scoring.py` answers for rows."""
