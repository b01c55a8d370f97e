"""Everything that is stored: a sweep's own folder, its MLflow runs, and the model registry."""
