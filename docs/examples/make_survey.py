"""Makes survey.csv, an invented export from Qualtrics: ``python docs/examples/make_survey.py``.

A quarter of the patients form a taxon. The students differ only in degree.
"""

import csv
from pathlib import Path

import numpy as np

N = 1000
FACETS = ("mood", "sleep", "guilt", "drive")
REVERSED = ("mood_4", "drive_2")
ANSWERS = np.array(["Never", "Rarely", "Sometimes", "Often", "Always"], object)

rng = np.random.default_rng(1)
patient = rng.random(N) < 0.5
trait = np.where(patient, 2.1 * (rng.random(N) < 0.25) - 0.6, rng.normal(-0.1, 0.8, N))
careless = rng.random(N) < 0.04
columns = {
    "StartDate": ("Start Date", [f"2025-03-{day:02} 10:00" for day in rng.integers(1, 29, N)]),
    "Duration (in seconds)": ("Duration (in seconds)", rng.integers(90, 900, N)),
    "ResponseId": ("Response ID", [f"R_{number:04}" for number in range(1, N + 1)]),
    "source": ("Where did you hear of this study?", np.where(patient, "Clinic", "Campus")),
    "check": ("Please answer Often.", np.where(careless, rng.choice(ANSWERS, N), "Often")),
}
for facet in FACETS:
    level = trait + rng.normal(0, 0.65, N)
    for name in (f"{facet}_{item}" for item in range(1, 5)):
        points = np.digitize(level + rng.normal(0, 0.8, N), [-1.5, -0.5, 0.5, 1.5])
        points = np.where(careless, rng.integers(5, size=N), points)
        answers = ANSWERS[4 - points if name in REVERSED else points]
        answers[rng.random(N) < 0.015] = ""
        answers[rng.random(N) < 0.005] = "Prefer not to say"
        columns[name] = (f"In the last two weeks, how often ... - {name}", answers)

with Path(__file__).with_name("survey.csv").open("w", newline="", encoding="utf-8") as file:
    questions, values = zip(*columns.values(), strict=True)
    ids = [f'{{"ImportId":"QID{number}"}}' for number in range(1, len(columns) + 1)]
    rows = [list(columns), questions, ids, *zip(*values, strict=True)]
    csv.writer(file, lineterminator="\n").writerows(rows)
