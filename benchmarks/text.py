"""How time and memory grow with the rows, the words and the levels: python benchmarks/text.py

Each table is made up of a text, a user and a target, and gets one trial of the default space.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scale import measure

# Rows, words a text, and levels.
SIZES = [(20_000, 20, 1000), (200_000, 20, 1000), (20_000, 200, 1000), (200_000, 20, 10_000)]
SIZES += [(200_000, 20, 100_000)]
N_WORDS = 50_000


def write_table(path: Path, n_rows: int, n_words: int, n_levels: int) -> None:
    rng = np.random.default_rng(0)
    known = np.array(["".join(row) for row in rng.choice(list("abcdefghijklmnop"), (N_WORDS, 6))])
    words = rng.zipf(1.2, (n_rows, n_words)) % N_WORDS  # as often as a language's words come
    users = rng.integers(n_levels, size=n_rows)
    y = rng.normal(size=N_WORDS)[words].sum(1) / n_words**0.5 + rng.normal(size=n_levels)[users]
    texts = [" ".join(row) for row in known[words].tolist()]
    pd.DataFrame({"text": texts, "user": [f"u{n}" for n in users], "y": y}).to_csv(
        path, index=False
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        table = Path(scratch, "table.csv")
        for size in SIZES:
            write_table(table, *size)
            label = "{:,} rows, {} words, {:,} levels".format(*size)
            print(f"{label}: {measure(table, '--trials 1')}", flush=True)


if __name__ == "__main__":
    main()
