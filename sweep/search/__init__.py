"""Space files, the Optuna study, worker pools and the ensemble."""
