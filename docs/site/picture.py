"""Draws docs/miss.png from the README's first audit, by running that very example."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image
from skopt.acquisition import gaussian_ei

ROOT = Path(__file__).resolve().parents[2]

example = {}
exec(re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)[1], example)
run, steps = example["run"], example["report"].steps
position = next(i for i, step in enumerate(steps) if step.verdict == "miss")
step = steps[position]

first, second = np.meshgrid(*(np.linspace(*ends, 200) for ends in example["box"]))
points = run.space.transform(np.column_stack([first.ravel(), second.ravel()]).tolist())
scores = gaussian_ei(points, run.models[position], min(run.func_vals[: step.t])).reshape(first.shape)

plt.rcParams.update({"font.size": 13})
figure, axes = plt.subplots(figsize=(7.2, 3.6), dpi=100, layout="constrained")
figure.colorbar(axes.contourf(first, second, scores, 12, cmap="Blues"), label="expected improvement")
axes.plot(*np.transpose(run.x_iters[: step.t]), "o", color="0.35", markersize=4)
for point, marker, color, text, shift, side in (
    (step.chosen_x, "X", "#d1342b", "scikit-optimize's pick", (28, 8), "left"),
    (step.best_x, "*", "#f5a800", "proved to score higher", (-30, 44), "right"),
):
    axes.plot(*point, marker, color=color, markersize=18, markeredgecolor="white", clip_on=False, zorder=5)
    box = {"boxstyle": "round", "facecolor": "white", "edgecolor": color}
    line = {"arrowstyle": "-", "color": color}
    axes.annotate(text, point, shift, textcoords="offset points", ha=side, bbox=box, arrowprops=line)
axes.set(xlabel="x₁", ylabel="x₂", title=f"A miss after {step.t} observations (grey dots)")

figure.canvas.draw()
picture = Image.fromarray(np.asarray(figure.canvas.buffer_rgba())).convert("RGB")
picture.quantize(128, Image.Quantize.MAXCOVERAGE).save(ROOT / "docs" / "miss.png", optimize=True)
