"""Draw ``verdict_calibration/``: do the probabilities of a taxon mean what they say?

It needs the run of ``verdict_unseen`` that ``make.py`` leaves in ``runs/``.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import taxosim
from taxosim.pages.figures import GREY, figure_style, panels, save_figure
from taxosim.taxometrics.method.classifier.network import bundled

FOLDER = Path(__file__).with_name("verdict_calibration")
SEED, SAMPLES = 2033, 1000


def fresh_training_data():
    """Like the training data, but from another seed."""
    study = taxosim.load_study("verdict_training", overrides={"seed": SEED})
    values = study.compute(np.arange(SAMPLES)).values
    statistics = values["rank_statistics"]
    is_taxon = np.repeat(values["structure"] == "categorical", statistics.shape[1])
    return bundled().probability(np.concatenate(statistics)), is_taxon


def unseen_data():
    cube = taxosim.open(Path("runs", "verdict_unseen")).cube
    # Without the taxa of unequal variances, both structures are equally frequent.
    done = (cube["status"].to_numpy() == 1) & (cube["variances"].to_numpy() == "equal")
    is_taxon = cube["structure"].to_numpy() == "categorical"
    return cube["taxon_probability"].to_numpy()[done], is_taxon[done]


def binned(probability, is_taxon):
    frame = pd.DataFrame({"probability": probability, "taxa": is_taxon})
    bins = frame.groupby((probability * 10).clip(max=9).astype(int))
    return bins.mean().assign(data_sets=bins.size())


@figure_style()
def main():
    found = {"Like the training data": fresh_training_data(), "Unseen kinds": unseen_data()}
    tables = {name: binned(*each) for name, each in found.items()}
    figure, all_axes = panels(2, height=3.0, sharey=True)
    for axes, (name, table) in zip(all_axes, tables.items(), strict=True):
        axes.plot([0, 1], [0, 1], color=GREY, linestyle=":")
        axes.plot(table.probability, table.taxa, marker="o")
        title = f"{name} ({table.data_sets.sum():,} data sets)"
        axes.set(title=title, xlabel="Probability of a taxon")
    all_axes[0].set_ylabel("Share that are taxa")
    FOLDER.mkdir(exist_ok=True)
    save_figure(figure, FOLDER / "calibration.png")
    pd.concat(tables, names=["data", "tenth"]).to_csv(FOLDER / "calibration.csv")


if __name__ == "__main__":
    main()
