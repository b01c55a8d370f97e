"""Made-up tables of the kinds that people bring from work."""

import numpy as np
import pandas as pd

LATIN, CHINESE = "abcdefghijklmnopqrstuvwxyz", "".join(map(chr, range(0x4E00, 0x4F00)))
HINDI = [consonant + vowel for consonant in "कखगचजतदनपबमरलस" for vowel in "ािीुेो"]
SCRIPTS = {"latin": (LATIN, 7, " "), "chinese": (CHINESE, 2, ""), "hindi": (HINDI, 3, " ")}


def words(n, rng, script="latin"):
    letters, length, _ = SCRIPTS[script]
    return ["".join(row) for row in rng.choice(list(letters), (n, length))]


def reviews(n, seed=0, script="latin"):
    """Sentences of 12 words from 1,500, and the mood that one more word among them gives away."""
    rng = np.random.default_rng(seed)
    filler, telling = words(1500, rng, script), words(10, rng, script)
    mood = rng.integers(0, len(telling), n)
    sentences = (rng.permutation([telling[m], *rng.choice(filler, 12)]) for m in mood)
    return list(map(SCRIPTS[script][2].join, sentences)), mood / 3


def claims(n=3000, seed=0, share=0.05):
    """A rare `fraud` among `legit` rows, which no row is more likely than not to be."""
    rng = np.random.default_rng(seed)
    is_fraud = rng.random(n) < share
    return pd.DataFrame(
        {
            "amount": rng.normal(size=n) + 0.9 * is_fraud,
            "age": rng.normal(size=n) - 0.6 * is_fraud,
            "y": np.where(is_fraud, "fraud", "legit"),
        }
    )


def noisy(n=3000, seed=0):
    """The noise grows twentyfold along `x`, which has no say in the mean."""
    rng = np.random.default_rng(seed)
    x, level = rng.random((2, n))
    y = 50 + 10 * level + (0.1 + 2 * x) * rng.normal(size=n)
    return pd.DataFrame({"x": x, "level": level, "y": y})


def daily(values, start="2021-01-01", freq="D"):
    return pd.DataFrame({"day": pd.date_range(start, periods=len(values), freq=freq), "y": values})


def work_table(n=600, seed=0):
    """Text, many wordy levels, many codes, whole numbers that are codes, and a date."""
    rng = np.random.default_rng(seed)
    review, mood = reviews(n, seed + 1)
    towns, effects = np.array(words(70, rng)), rng.normal(size=(3, 70))
    town, user, depot = rng.integers(0, 70, (3, n))
    days = rng.integers(0, 700, n)
    y = 20 + mood + effects[0, town] + effects[1, user] + 2 * effects[2, depot] + days / 100
    return pd.DataFrame(
        {
            "review": np.where(rng.random(n) < 0.05, None, review),
            "town": towns[town],
            "user": [f"u{number:03}" for number in user],
            "depot": 117_000 + 3 * depot,
            "day": (pd.Timestamp("2023-01-01") + pd.to_timedelta(days, "D")).strftime("%Y-%m-%d"),
            "y": (y + rng.normal(0, 0.3, n)).round(2),
        }
    )
