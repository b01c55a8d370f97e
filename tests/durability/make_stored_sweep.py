"""Makes stored_sweep.zip: a store as a kill leaves it, which every later release must resume.

Once a format is released, keep its archive, and add another for the next.
"""

import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import pandas as pd

import sweep
from sweep.tracking.experiment import Experiment

HERE = Path(__file__).parent

with tempfile.TemporaryDirectory() as scratch:
    rows = pd.read_csv(HERE.parents[1] / "examples" / "houses.csv").head(120)
    rows["garage"] = rows["garage"].map("{} cars".format)
    options = dict(jobs=1, store=scratch, quiet=True)
    settings = ["width=8..12", "epochs=10..20", "bins=4"]
    folder = sweep.run(rows, "price", name="s", trials=3, folds=2, set=settings, **options).folder
    sweep.promote("s", as_="stored", store=scratch)
    with patch.object(Experiment, "log_trial"), patch.object(Experiment, "log_outcome"):
        sweep.resume("s", trials=1, **options)
    folder.clear_outcome()
    folder.save_record(folder.record().but(trials=6))
    with closing(sqlite3.connect(Path(scratch, "mlflow.db"))) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    shutil.make_archive(str(HERE / "stored_sweep"), "zip", scratch)
