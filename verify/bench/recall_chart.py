"""Recall against block size. The one user of matplotlib, which the `chart` dependency group installs."""

from collections.abc import Mapping, Sequence
from pathlib import Path

COLOURS = ("#0072b2", "#56b4e9", "#d55e00", "#777777")


def draw(path: Path, sizes: Sequence[int], curves: Mapping[str, Sequence[float]], default: int) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams.update({"svg.hashsalt": "recall", "svg.fonttype": "none", "font.size": 10})
    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.axvline(default, color="#bbbbbb", linestyle=":")
    axes.annotate("the limit in Pi", (default, 95), xytext=(4, 0), textcoords="offset points", color="#555555")
    for (name, shares), colour in zip(curves.items(), COLOURS, strict=False):
        axes.plot(sizes, [100 * share for share in shares], marker="o", markersize=4, color=colour, label=name)
    axes.set_xscale("log", base=2)
    axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
    axes.set(ylim=(0, 100), xlabel="Block size (characters)", ylabel="Questions whose answer is in the block (%)")
    axes.grid(axis="y", color="#eeeeee")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(path, metadata={"Date": None, "Creator": None} if path.suffix == ".svg" else None)
