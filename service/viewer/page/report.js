// The report's chart and pictures. Its text is written by report.py, and reads without this.

function drawProfile(profile) {
  const sheet = new Sheet(element("profile"));
  const [left, right] = [64, sheet.width - 16];
  const area = (top, bottom) => ({ left, right, top, bottom });
  const scale = ({ top, bottom }, most, unit) => {
    for (const value of ticks(0, most, (bottom - top) / 28)) {
      const y = bottom - ((bottom - top) * value) / most;
      sheet.rule(left, y, right, y);
      sheet.text(`${value} ${unit}`, left - 8, y, { align: "right" });
    }
  };
  const [levels, distances, speeds] = [area(14, 30), area(46, 216), area(240, 330)];
  drawLevels(sheet, profile, levels);
  sheet.text("level", left - 8, 22, { align: "right" });
  scale(distances, drawDistances(sheet, profile, distances), "m");
  const fastest = 1.1 * Math.max(3, ...profile.bins.map((bin) => bin.speed_mps ?? 0));
  scale(speeds, fastest * 3.6, "km/h");
  drawSeries(sheet, profile, "speed_mps", speeds, fastest, {
    stroke: COLOUR.speed,
    fill: `${COLOUR.speed}24`,
    width: 1.5,
  });
  for (const bin of ticks(0, profile.bins.length - 1, sheet.width / 110).filter(Number.isInteger)) {
    const x = left + ((right - left) * bin * profile.frames_a_bin) / profile.frames;
    sheet.rule(x, distances.top, x, speeds.bottom);
    sheet.text(clock(profile.bins[bin].time_s), x, speeds.bottom + 16, { align: "center" });
    const { chainage_m } = profile.bins[bin];
    if (chainage_m != null) sheet.text(`at ${chainage_m.toFixed(0)} m`, x, speeds.bottom + 30, { align: "center" });
  }
  if (profile.bins.every((bin) => bin.speed_mps == null))
    sheet.text("The speed was never found", (left + right) / 2, speeds.top + 45, { align: "center", size: 14 });
}

/** Each picture is kept as an image, because browsers allow only so many canvases. */
async function drawEvent(figure) {
  const snapshot = JSON.parse(figure.querySelector("script").textContent);
  const scene = await unpack(snapshot);
  const focus = focusOf(scene.result, { id: snapshot.track_id });
  const zoom = focus.along > 80 ? "close" : zoomFor(focus);
  const panels = {
    "Range image": (canvas) => drawImage(canvas, "range", scene, focus, zoom),
    "From above": (canvas) => drawPlan(canvas, scene, focus, planExtent(scene)),
    "Cross-section": (canvas) => drawSection(canvas, scene, focus),
  };
  for (const old of figure.querySelectorAll("img")) old.remove();
  const canvases = Object.keys(panels).map(() => figure.appendChild(document.createElement("canvas")));
  Object.values(panels).forEach((draw, i) => draw(canvases[i]));
  Object.keys(panels).forEach((alt, i) =>
    canvases[i].replaceWith(Object.assign(new Image(), { alt, title: alt, src: canvases[i].toDataURL() })),
  );
}

let drawings = 0;

/** Again whenever the width changes, as when a tablet is turned. */
async function drawReport() {
  const drawing = ++drawings;
  delete document.body.dataset.drawn;
  drawProfile(JSON.parse(element("profile-data").textContent));
  for (const figure of document.querySelectorAll(".event figure")) {
    await drawEvent(figure);
    if (drawing !== drawings) return;
  }
  document.body.dataset.drawn = "all";
}

new ResizeObserver(drawReport).observe(element("profile"));
