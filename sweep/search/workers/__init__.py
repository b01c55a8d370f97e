"""Where trials train: processes on this machine, or the workers of a Dask cluster."""
