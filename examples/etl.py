"""A small pandas job with one slow line: perfpipe run -o out -- python3 examples/etl.py"""

import time

import numpy as np
import pandas as pd


def fetch(rows: int) -> pd.DataFrame:
    time.sleep(0.3)  # the warehouse's latency
    rng = np.random.default_rng(1)
    return pd.DataFrame({"user": rng.integers(0, 500, rows), "spent": rng.random(rows)})


def score(orders: pd.DataFrame) -> pd.DataFrame:
    orders["band"] = pd.cut(orders.spent, 5)
    orders["score"] = orders.apply(lambda row: row.spent * (row.user % 7), axis=1)
    return orders


def report(orders: pd.DataFrame) -> None:
    orders.groupby("user").score.sum().to_csv("/dev/null")
    orders.to_csv("/dev/null")


report(score(fetch(200_000)))
