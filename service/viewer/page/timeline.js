// A drive's profile (see profile.py): level, clear distance, stopping distance and speed, from first frame to last.

function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

/** A chart in the given part of a sheet. Values that are unknown or off the scale leave a gap. */
function drawSeries(sheet, { frames, frames_a_bin, bins }, name, area, most, style) {
  const x = (bin) => area.left + ((area.right - area.left) * Math.min(bin * frames_a_bin, frames)) / frames;
  const y = (value) => area.bottom - (area.bottom - area.top) * Math.max(value / most, 0);
  const runs = [[]];
  bins.forEach((bin, i) =>
    bin[name] == null || bin[name] > most
      ? runs.push([])
      : runs.at(-1).push([x(i), y(bin[name])], [x(i + 1), y(bin[name])]),
  );
  for (const run of runs.filter((points) => points.length)) {
    if (style.fill) sheet.path([[run[0][0], area.bottom], ...run, [run.at(-1)[0], area.bottom]], { fill: style.fill });
    sheet.path(run, { ...style, fill: null });
  }
}

function drawLevels(sheet, { frames, frames_a_bin, bins }, { left, right, top, bottom }) {
  const width = ((right - left) * frames_a_bin) / frames;
  // The gravest is drawn last and never thinner than two pixels, so that one brake shows in hours of driving.
  for (const level of ["clear", "blind", "caution", "brake"]) {
    bins.forEach((bin, i) => {
      const x = Math.floor(left + i * width);
      if (bin.level === level)
        sheet.box(x, top, Math.max(Math.min(Math.ceil(width) + 1, right - x), 2), bottom - top, COLOUR[level]);
    });
  }
}

function drawDistances(sheet, profile, area) {
  // While the speed is unknown, the stopping distance is that from top speed, and would flatten all the rest.
  const stopping = (bin) => (bin.speed_mps == null ? 0 : bin.stopping_m);
  const most = 1.05 * Math.max(20, ...profile.bins.map((bin) => Math.max(bin.clear_m, stopping(bin))));
  drawSeries(sheet, profile, "clear_m", area, most, { stroke: COLOUR.clear, fill: `${COLOUR.clear}24`, width: 1.5 });
  drawSeries(sheet, profile, "stopping_m", area, most, { stroke: `${COLOUR.text}c0`, width: 1 });
  const beyond = profile.bins.map((bin) => ({ mark: bin.stopping_m > most ? most : null }));
  drawSeries(sheet, { ...profile, bins: beyond }, "mark", area, most, { stroke: COLOUR.muted, dash: [2, 4], width: 2 });
  const farthest = Math.max(...profile.bins.map((bin) => bin.stopping_m ?? 0));
  if (farthest > most && area.bottom - area.top > 100) {
    const x = area.left + ((area.right - area.left) * beyond.findIndex(({ mark }) => mark)) / beyond.length;
    const words = `↑ stopping distance off the scale, up to ${farthest.toFixed(0)} m`;
    sheet.text(words, Math.min(x + 4, area.right - 300), area.top + 12, { colour: COLOUR.text });
  }
  return most;
}
