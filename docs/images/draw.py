"""Draw the primer's pictures: ``python docs/images/draw.py``."""

from pathlib import Path

import taxosim
from taxosim.pages.figures import COLORS, figure_style, panels, save_figure

AXES = {
    "mambac": ("Cases below the cut", "Mean difference"),
    "maxeig": ("The window's mean input score (z)", "Eigenvalue"),
    "lmode": ("Factor score", "Density"),
    "profile": ("Base rate of the categorical comparison data", "Mean CCFI"),
}


def analyzed(structure, **options):
    data = taxosim.generate(structure, n=2000, **options)
    return taxosim.analyze(data.drop(columns="group"))


@figure_style()
def draw(name, what, results):
    """One picture: a procedure's curve or the profile, for a taxon beside a dimension."""
    figure, pair = panels(2, height=1.7, sharey=True)
    for axes, color, (title, result) in zip(pair, COLORS[1::-1], results.items(), strict=True):
        if what == "profile":
            axes.axhline(0.5, color="black", linewidth=0.6, linestyle=":")
            axes.plot(result.profile["classic", "mean"], "o", color=color)
            axes.set(xlim=(0, 1), ylim=(0, 1))
        else:
            axes.plot("x", "data", data=result.curves[what], color=color)
        axes.set(title=title, xlabel=AXES[what][0])
    pair[0].set_ylabel(AXES[what][1])
    pair[0].set_ylim(bottom=0)
    save_figure(figure, Path(__file__).with_name(f"{name}.png"))


if __name__ == "__main__":
    clear = {
        "A taxon": analyzed("categorical", base_rate=0.4),
        "A dimension": analyzed("dimensional", base_rate=0.4),
    }
    for what in AXES:
        draw(what, what, clear)
    alike = {
        "A small taxon": analyzed("categorical", base_rate=0.1),
        "A dimension with skewed scores": analyzed("dimensional", r=0.4, g=0.6),
    }
    draw("misleading", "maxeig", alike)
    for title, result in (clear | alike).items():
        print(f"{title}: CCFI {result.ccfi['mean']:.2f}, base rate {result.base_rate:.2f}")
