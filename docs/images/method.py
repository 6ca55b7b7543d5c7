"""Draws method.png from one simulated frame. It needs matplotlib."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from railsight.pipeline import Pipeline
from railsight.simulation.drive import settings_for, simulate
from railsight.simulation.scenario import SLEEPER_TOP_M, Obstacle, Scenario, Stretch

SCENARIO = Scenario(
    duration_s=1.5,
    line=(Stretch(length_m=70), Stretch(radius_m=700)),
    obstacles=(Obstacle(at_m=115, offset_m=-0.3, base_m=SLEEPER_TOP_M),),
)
ROWS, COLUMNS = slice(8, 72), slice(170, 400)


def main() -> None:
    pipeline = Pipeline(settings_for(SCENARIO))
    result = [pipeline.step(cloud) for cloud, _ in simulate(SCENARIO)][-1]
    image, lamina = pipeline.view.image, pipeline.view.lamina
    (person,) = (track for track in result.tracks if track.intrudes)
    row, column = np.unravel_index(np.square(image.xyz.T - person.position).sum(axis=2).T.argmin(), image.near.shape)

    _, panels = plt.subplot_mosaic("rl;aa", figsize=(11, 4.6), layout="constrained", height_ratios=(1, 1.3))
    pictures = {
        "r": ("Range, around the vanishing point", np.log(np.where(image.valid, image.near, np.nan)), "viridis", None),
        "l": ("Lamina: nearer than its surround", lamina.on * image.near, "magma", 0.3),
    }
    for key, (title, values, colours, most) in pictures.items():
        panels[key].imshow(values[ROWS, COLUMNS], cmap=colours, vmax=most, interpolation="nearest")
        panels[key].plot(column - COLUMNS.start, row - ROWS.start, "o", ms=26, mfc="none", mec="red")
        panels[key].set(title=title, xticks=[], yticks=[])

    above, (x, y, z), axis = panels["a"], image.xyz[:, image.valid], np.array(result.axis.points)
    low = z - np.interp(x, axis[:, 0], axis[:, 2]) < 3
    above.plot(x[low], y[low], ".", ms=1, color="0.45", label="returns under 3 m")
    clear = np.linspace(0, result.decision.clear_m)
    centre, half_width_m = np.interp(clear, axis[:, 0], axis[:, 1]), max(pipeline.config.envelope.half_width_m)
    above.fill_between(clear, centre - half_width_m, centre + half_width_m, color="g", alpha=0.2, label="clear")
    above.errorbar(axis[:, 0], axis[:, 1], 3 * np.array(result.axis.sigma_m), color="b", lw=1, label="axis ± 3 sigma")
    above.plot(*person.position[:2], "o", ms=12, mfc="none", mec="red", label=f"person, {person.returns} returns")
    above.set(title="From above", xlabel="ahead, m", ylabel="left, m", xlim=(0, 170), ylim=(-4, 9))
    above.legend(loc="upper left", ncols=2)
    plt.savefig(Path(__file__).with_suffix(".png"), dpi=100)


if __name__ == "__main__":
    main()
