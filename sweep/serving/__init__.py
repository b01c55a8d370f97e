"""A model outside the store: predictions for a file, the HTTP API, and exports."""
