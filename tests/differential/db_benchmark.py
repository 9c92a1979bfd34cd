"""The ten group-by questions of db-benchmark, and a small table of its shape."""

import csv
from pathlib import Path
from random import Random

SOURCE = "'x.csv'"
ALL_IDS = "id1, id2, id3, id4, id5, id6"
QUERIES = [
    f"SELECT id1, sum(v1) AS v1 FROM {SOURCE} GROUP BY id1",
    f"SELECT id1, id2, sum(v1) AS v1 FROM {SOURCE} GROUP BY id1, id2",
    f"SELECT id3, sum(v1) AS v1, avg(v3) AS v3 FROM {SOURCE} GROUP BY id3",
    f"SELECT id4, avg(v1) AS v1, avg(v2) AS v2, avg(v3) AS v3 FROM {SOURCE} GROUP BY id4",
    f"SELECT id6, sum(v1) AS v1, sum(v2) AS v2, sum(v3) AS v3 FROM {SOURCE} GROUP BY id6",
    f"SELECT id4, id5, quantile_cont(v3, 0.5) AS median_v3, stddev(v3) AS sd_v3 FROM {SOURCE} GROUP BY id4, id5",
    f"SELECT id3, max(v1) - min(v2) AS range_v1_v2 FROM {SOURCE} GROUP BY id3",
    "SELECT id6, v3 AS largest2_v3 FROM (SELECT id6, v3, row_number() OVER (PARTITION BY id6 ORDER BY v3 DESC)"
    f" AS order_v3 FROM {SOURCE} WHERE v3 IS NOT NULL) sub_query WHERE order_v3 <= 2",
    f"SELECT id2, id4, pow(corr(v1, v2), 2) AS r2 FROM {SOURCE} GROUP BY id2, id4",
    f"SELECT {ALL_IDS}, sum(v3) AS v3, count(*) AS count FROM {SOURCE} GROUP BY {ALL_IDS}",
]


def write_table(rng: Random, directory: Path) -> None:
    with (directory / "x.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow([*ALL_IDS.split(", "), "v1", "v2", "v3"])
        for _ in range(20000):
            names = [f"id{rng.randint(1, 10):03}", f"id{rng.randint(1, 10):03}", f"id{rng.randint(1, 2000):010}"]
            integers = [rng.randint(1, limit) for limit in (10, 10, 2000, 5, 15)]
            writer.writerow([*names, *integers, "" if rng.random() < 0.05 else f"{rng.uniform(0, 100):.6f}"])
