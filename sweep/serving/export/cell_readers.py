"""Ways to read a column of trimmed text with pandas alone.

`train.py` gets the source of those that its table needs. So each must stand by itself, with lines
of at most 88 characters, and its docstring is for the user.
"""

import pandas as pd


def to_number(cells: pd.Series) -> pd.Series:
    """Whatever is no number becomes a gap."""
    return pd.to_numeric(cells, errors="coerce").astype(float)


def to_amount(cells: pd.Series, decimal: str = ".") -> pd.Series:
    """Reads numbers such as $1,200.50, 12 kg, 7% and (300), which is negative."""
    thousands = "," if decimal == "." else "."
    text = cells.str.replace(f"[{thousands}' \xa0\u202f]", "", regex=True)
    text = text.str.replace(decimal, ".").str.replace("\u2212", "-")
    digits = text.str.extract(r"(\d*\.?\d+(?:[eE][-+]?\d+)?)")[0]
    amounts = pd.to_numeric(digits).astype(float)
    return amounts.mask(text.str.contains(r"^\D*[-(]|\d-$"), -amounts)


def to_share(cells: pd.Series, decimal: str = ".") -> pd.Series:
    """Reads 12% as 0.12."""
    text = cells.str.replace(decimal, ".").str.rstrip("% ")
    numbers = pd.to_numeric(text, errors="coerce").astype(float)
    return numbers.mask(cells.str.endswith("%"), numbers / 100)


def to_seconds(cells: pd.Series) -> pd.Series:
    """Reads lengths of time, such as 2h 50m, 01:45:30 and 45:30."""
    text = cells.str.replace(r"^(\d+:\d\d)$", r"0:\1", regex=True)
    return pd.to_timedelta(text, errors="coerce").dt.total_seconds()


def to_date(cells: pd.Series, dayfirst: bool = False) -> pd.Series:
    """Reads dates, with or without a time, as seconds since 1970."""
    options = {"format": "mixed", "errors": "coerce", "utc": True}
    dates = pd.to_datetime(cells, dayfirst=dayfirst, **options)
    if dayfirst:  # which pandas would apply to 2024-01-02 too
        dates = dates.mask(cells.str.match(r"\d{4}"), pd.to_datetime(cells, **options))
    return (dates - pd.Timestamp("1970-01-01", tz="UTC")).dt.total_seconds()


def to_local_time(cells: pd.Series) -> pd.Series:
    """Reads dates as seconds since 1970, by the writer's clock: zones are cut off."""
    text = cells.str.replace(r"(:\d\d) ?([-+][\d:]+|Z|[A-Z]{3,})$", r"\1", regex=True)
    dates = pd.to_datetime(text, format="mixed", errors="coerce", utc=True)
    return (dates - pd.Timestamp("1970-01-01", tz="UTC")).dt.total_seconds()


def to_counted_date(cells: pd.Series, unit: float, zero: float) -> pd.Series:
    """Reads dates that count days or seconds, as seconds since 1970."""
    return pd.to_numeric(cells, errors="coerce").astype(float) * unit + zero


def to_time_of_day(cells: pd.Series) -> pd.Series:
    """Reads times such as 18:30, 18.30.00 and 6 pm, as seconds since midnight."""
    parts = cells.str.extract(r"^(\d\d?)(?:[:.h](\d\d))?(?:[:.](\d\d))?").astype(float)
    is_am, is_pm = cells.str.contains("[aA]"), cells.str.contains("[pP]")
    hours = parts[0].mask(is_am | is_pm, parts[0] % 12 + 12 * is_pm)
    return hours * 3600 + parts[1].fillna(0) * 60 + parts[2].fillna(0)


def to_label(cells: pd.Series, keep_case: bool = False) -> pd.Series:
    """Red and red are one label, as are 7 and 7.0. An empty cell is a label too."""
    return (cells if keep_case else cells.str.lower()).str.removesuffix(".0")
