"""Writes houses.csv: 1,000 made-up houses. No real house or sale is behind any row."""

from pathlib import Path

import numpy as np
import pandas as pd


def make_houses(n: int = 1000, seed: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    sqft = rng.lognormal(7.45, 0.35, n).clip(500, 5000).round()
    bedrooms = (sqft / 600 + rng.normal(0.2, 0.7, n)).round().clip(1, 6)
    bathrooms = (bedrooms * 0.6 + rng.normal(0.3, 0.5, n)).round().clip(1, 4)
    age = rng.integers(0, 81, n)
    floors = 1 + rng.binomial(2, (sqft / 5000).clip(0, 1))
    garage = rng.binomial(3, 0.45, n)
    lot_size = (sqft / floors * rng.uniform(2, 6, n)).round()
    city_index = rng.integers(1, 11, n)
    # Place multiplies size, and wear levels off with age, so a network can beat a straight line.
    building = sqft * (70 + 14 * city_index) * (0.7 + 0.3 * np.exp(-age / 20))
    price = building + 4 * lot_size + 4000 * bedrooms + 9000 * bathrooms + 7000 * garage
    price = (price * rng.lognormal(0, 0.05, n)).round(-2)
    names = ["sqft", "bedrooms", "bathrooms", "age", "floors", "garage", "lot_size", "city_index"]
    columns = [sqft, bedrooms, bathrooms, age, floors, garage, lot_size, city_index, price]
    return pd.DataFrame(dict(zip([*names, "price"], columns, strict=True))).astype(int)


if __name__ == "__main__":
    make_houses().to_csv(Path(__file__).with_name("houses.csv"), index=False, lineterminator="\n")
