"""A model in use: predictions for a file, over HTTP, and from an export."""
