// The pictures of one frame. `focus` is what the user looks at: { track, along }, either of which may be missing.

// Red, amber and green are kept for the decision, so no ramp uses them.
const RANGE_RAMP = ramp("#1b2547", "#2b447f", "#3f74ad", "#6fabd0", "#b5dbe8", "#f7fbfc");
const LAMINA_RAMP = ramp("#121722", "#3b3566", "#8a6fc4", "#dcc4f2", "#ffffff");
const HEIGHT_RAMP = ramp("#2f3d57", "#5b86ad", "#8fc0d6", "#c9e6ee");
const RANGE_SPAN_M = [3, 250];
const RELIEF = 12; // a step of 8 % in range gives half of the full shadow
const ZOOM_DEG = { wide: 60, ahead: 24, close: 7 };
const WIDE_WITHIN_M = 20;
const DEEPEST_BOX_M = 5; // in perspective, the box of a long wall would cover the track
const SMALLEST_BOX_PX = 10; // a far person is under a pixel wide
const NEAREST_PLAN_M = 20;
const SECTION_AT_M = 20; // with no object to show: near enough for the walls to be dense
const FOCUS_AT_M = 60; // and where the images look

function trackColour(track, { level, track_id }) {
  if (track.id === track_id && level !== "clear") return COLOUR[level];
  return track.intrudes ? COLOUR[level === "brake" ? "brake" : "caution"] : COLOUR.object;
}

function focusOf({ decision, tracks }, chosen = {}) {
  if (chosen.along != null) return chosen;
  const withId = (id) => tracks.find((track) => track.id === id);
  const track = withId(chosen.id) ?? withId(decision.track_id);
  return { track, along: track?.distance_m };
}

/** Wide for what is near or on a street, which would not fit otherwise. */
const zoomFor = ({ along }) => ((along ?? (SETTINGS.track.rails ? FOCUS_AT_M : 0)) < WIDE_WITHIN_M ? "wide" : "ahead");

/** Outlines each object around its corners' places on the sheet, and returns the boxes, for clicks. */
function drawTracks(sheet, { tracks, decision }, focus, project, label, deepest = DEEPEST_BOX_M) {
  const prominence = (track) => track.intrudes + 2 * (track === focus.track);
  const tags = [];
  const boxes = tracks
    .toSorted((a, b) => prominence(a) - prominence(b))
    .map((track) => {
      const {
        position: [x, y, z],
        size: [length, width, height],
      } = track;
      const corners = [0, Math.min(length, deepest)].flatMap((dx) =>
        [-0.5, 0.5].map((k) => project([x + dx, y + k * width, z + k * height])),
      );
      const [[left, right], [top, bottom]] = [0, 1].map((k) => {
        const [low, high] = [Math.min(...corners.map((c) => c[k])), Math.max(...corners.map((c) => c[k]))];
        const pad = Math.max(3, (SMALLEST_BOX_PX - high + low) / 2);
        return [low - pad, high + pad];
      });
      const [box, colour] = [{ id: track.id, left, top, right, bottom }, trackColour(track, decision)];
      const dash = track.returns ? [] : [3, 2]; // remembered, but not seen in this frame
      if (prominence(track)) {
        sheet.outline(box, { stroke: colour, width: 2, dash });
        tags.push({ track, box, colour, x: (left + right) / 2, y: top - 13 });
      } else if (bottom - top < sheet.height) {
        sheet.outline(box, { stroke: `${colour}80`, dash }); // of a larger box, only a stray line would show
      }
      return box;
    });
  // Intruders, and then nearer objects, get their labels first. No later label may cover them.
  tags.sort((a, b) => b.track.intrudes - a.track.intrudes || a.track.distance_m - b.track.distance_m);
  tags.forEach(({ track, colour, x, y }, i) => {
    const onAnother = tags.slice(0, i).some(({ box }) => x > box.left && x < box.right && y > box.top && y < box.bottom);
    if (!onAnother) sheet.tag(`${label(track)}${track.returns ? "" : ", remembered"}`, x, y, colour);
  });
  return boxes;
}

/** For each of `count` pixels, the nearest of the falling `angles`, or -1 beyond their ends. */
function nearestCells(angles, count, first, step) {
  const last = angles.length - 1;
  const margin = (angles[0] - angles[last]) / (last || 1);
  let cell = 0;
  return Int32Array.from({ length: count }, (_, pixel) => {
    const angle = first - (pixel + 0.5) * step;
    while (cell < last && angle < (angles[cell] + angles[cell + 1]) / 2) cell++;
    return angle > angles[0] + margin || angle < angles[last] - margin ? -1 : cell;
  });
}

const SHADES = {
  /** Colour tells the range. A ray that lies behind its neighbours is darkened, which brings out the edges. */
  range({ range, source, azimuth_deg }) {
    const [near, far] = RANGE_SPAN_M.map(Math.log);
    const depth = range.map(Math.log);
    const bend = (ray, step) => {
      const behind = 2 * depth[ray] - depth[source[ray - step]] - depth[source[ray + step]];
      return Number.isFinite(behind) ? Math.max(behind, 0) : 0;
    };
    return (ray) => {
      const pixel = RANGE_RAMP[clamp(Math.round((255 * (depth[ray] - near)) / (far - near)), 0, 255)];
      return dim(pixel, 0.45 + 0.55 / (1 + RELIEF * (bend(ray, 2) + bend(ray, azimuth_deg.length))));
    };
  },
  lamina:
    ({ contrast }) =>
    (ray) =>
      LAMINA_RAMP[contrast[ray]],
};

/** The range image or the lamina, with degrees equal both ways, however unevenly the rings are spaced. */
function drawImage(canvas, kind, { result, axis, picture }, focus, zoom) {
  const sheet = new Sheet(canvas);
  if (!picture) return (sheet.notice("No image"), []);
  const { elevation_deg, azimuth_deg, range, source } = picture;
  const bearing = ([x, y, z]) => [Math.atan2(y, x) / DEGREE, Math.atan2(z, Math.hypot(x, y)) / DEGREE];
  const scale = sheet.width / ZOOM_DEG[zoom];
  const inside = (centre, angles, half) =>
    angles[0] - angles.at(-1) < 2 * half
      ? (angles[0] + angles.at(-1)) / 2
      : clamp(centre, angles.at(-1) + half, angles[0] - half);
  const aim = bearing(
    focus.track?.position ?? axis?.point(focus.along ?? Math.min(FOCUS_AT_M, axis.length), 0, 1) ?? [1, 0, 0],
  );
  const [halfWide, halfHigh] = [sheet.width / 2 / scale, sheet.height / 2 / scale];
  const [left, top] = [
    inside(aim[0], azimuth_deg, halfWide) + halfWide,
    inside(aim[1], elevation_deg, halfHigh) + halfHigh,
  ];
  const project = (point) => bearing(point).map((angle, k) => ((k ? top : left) - angle) * scale);

  const shade = SHADES[kind](picture);
  const colours = new Uint32Array(source.length).map((_, cell) =>
    range[source[cell]] ? shade(source[cell]) : Sheet.EMPTY,
  );
  sheet.pixels((pixels, across, down) => {
    const step = 1 / scale / sheet.sharpness;
    const columns = nearestCells(azimuth_deg, across, left, step);
    nearestCells(elevation_deg, down, top, step).forEach((row, y) => {
      for (let x = 0; row >= 0 && x < across; x++) {
        if (columns[x] >= 0) pixels[y * across + x] = colours[row * azimuth_deg.length + columns[x]];
      }
    });
  });

  const { clear_m } = result.decision;
  if (axis && clear_m > 1) {
    const outline = envelopeOutline(SETTINGS.envelope);
    for (const foot of [outline[0], outline.at(-1)]) {
      sheet.path(axis.line(1, clear_m, ...foot).map(project), { stroke: COLOUR.clear, width: 1.5 });
    }
    sheet.path(
      outline.map((corner) => project(axis.point(clear_m, ...corner))),
      { stroke: `${COLOUR.clear}b0`, close: true },
    );
  }
  for (const angle of ticks(left - 1.9 * halfWide, left - 0.1 * halfWide, Math.min(sheet.width / 60, 7))) {
    const label = angle ? `${Math.abs(angle)}° ${angle > 0 ? "L" : "R"}` : "0°";
    sheet.text(label, (left - angle) * scale, sheet.height - 10, { align: "center", colour: `${COLOUR.text}a0` });
  }
  return drawTracks(sheet, result, focus, project, (track) => `${track.distance_m.toFixed(0)} m`);
}

/** How much ground the view from above needs, in round steps so that it rarely changes. */
function planExtent({ result }) {
  const places = [[0, 0], ...result.axis.points, ...result.tracks.map((track) => track.position)];
  const round = (metres, step) => step * Math.ceil(metres / step);
  const seen = Math.max(NEAREST_PLAN_M, ...places.map(([x]) => x));
  const stopping = result.motion.speed_mps != null && result.decision.stopping_m < 1.5 * seen;
  const ahead = Math.max(seen, stopping ? result.decision.stopping_m : 0);
  return {
    ahead: round(ahead + 5, ahead < 100 ? 10 : 50),
    left: round(Math.max(...places.map(([, y]) => y)) + 4, 3),
    right: round(4 - Math.min(...places.map(([, y]) => y)), 3),
  };
}

/** The view from above. The train is at the left, and sideways is stretched. */
function drawPlan(canvas, { result, axis, picture }, focus, extent) {
  const sheet = new Sheet(canvas);
  const [margin, foot] = [48, 22];
  const [perAhead, perSide] = [
    (sheet.width - margin - 20) / extent.ahead,
    (sheet.height - foot) / (extent.left + extent.right),
  ];
  const project = ([x, y]) => [margin + x * perAhead, (extent.left - y) * perSide];
  const roof = SETTINGS.envelope.height_m.at(-1);
  const { points = [] } = picture ?? {};
  sheet.dots((put) => {
    for (let i = 0; i < points.length; i += 6) {
      const up = axis ? points[i + 5] : points[i + 2] + (result.plane.height_m ?? 1.5);
      const y = (extent.left - points[i + 1]) * perSide;
      if (y > sheet.height - foot || (up > roof && !(points[i + 3] > axis?.length))) continue; // a tunnel's roof would hide the track
      put(
        margin + points[i] * perAhead,
        y,
        HEIGHT_RAMP[clamp(Math.round((255 * up) / roof), 0, 255)],
        points[i] > 50 ? 2 : 1,
      );
    }
  });
  for (const ahead of ticks(0, extent.ahead, sheet.width / 90)) {
    const [x] = project([ahead, 0]);
    sheet.rule(x, 0, x, sheet.height - foot);
    sheet.text(`${ahead} m`, x, sheet.height - 10, { align: "center" });
  }
  for (const side of ticks(0.5 - extent.right, extent.left - 1, sheet.height / 36)) {
    sheet.text(side ? `${Math.abs(side)} ${side > 0 ? "L" : "R"}` : "0", margin - 10, project([0, side])[1], {
      align: "right",
    });
  }
  const tags = axis ? drawCorridor(sheet, axis, result.decision, focus, project) : [];
  const boxes = drawTracks(
    sheet,
    result,
    focus,
    project,
    (track) => `#${track.id} · ${track.distance_m.toFixed(0)} m`,
    Infinity,
  );
  for (const tag of tags) sheet.tag(...tag);
  const alongAt = (x, y) => axis?.place([(x - margin) / perAhead, extent.left - y / perSide, 0])[0];
  return { boxes, alongAt };
}

/** Returns its labels, which give way to those of the objects. */
function drawCorridor(sheet, axis, { clear_m, clear_low_m, stopping_m }, focus, project) {
  const tags = [];
  const [leftmost, rightmost] = envelopeEdges(SETTINGS.envelope);
  const half = Math.max(leftmost, -rightmost);
  const band = (from, to) =>
    [...axis.line(from, to, leftmost), ...axis.line(from, to, rightmost).reverse()].map(project);
  const across = (along, reach) => [reach, -reach].map((left) => project(axis.point(along, left)));
  if (clear_m < axis.length)
    sheet.path(band(clear_m, axis.length), { stroke: COLOUR.muted, dash: [4, 4], close: true });
  sheet.path(axis.line(0, axis.length).map(project), { stroke: `${COLOUR.text}80`, dash: [8, 6] });
  sheet.path(across(focus.along ?? SECTION_AT_M, 2.2 * half), { stroke: `${COLOUR.text}90`, dash: [2, 3] });
  if (stopping_m != null) {
    const [x] = project(
      stopping_m < axis.length ? axis.point(stopping_m) : [axis.point(axis.length)[0] + stopping_m - axis.length, 0],
    );
    sheet.rule(x, 0, x, sheet.height - 22, { stroke: COLOUR.text, width: 1.5 });
    tags.push([`stops in ${stopping_m.toFixed(0)} m${x > sheet.width ? ", off the scale →" : ""}`, x, 0, COLOUR.text]);
  }
  if (clear_m > 0) {
    if (clear_low_m > 0) sheet.path(band(0, clear_low_m), { fill: `${COLOUR.clear}40` });
    sheet.path(band(0, clear_m), { stroke: COLOUR.clear, fill: `${COLOUR.clear}2e`, width: 1.5, close: true });
    const [x, y] = project(axis.point(clear_m, -half));
    tags.push([`clear ${clear_m.toFixed(0)} m`, x, y + 16, COLOUR.clear]);
  }
  return tags;
}

/** The returns around one distance, as the driver would see them, against the envelope. */
function drawSection(canvas, { result, axis, picture }, focus) {
  const sheet = new Sheet(canvas);
  if (!axis) return sheet.notice("No track axis");
  const { track, along = SECTION_AT_M } = focus;
  const outline = envelopeOutline(SETTINGS.envelope);
  const widest = Math.max(...envelopeEdges(SETTINGS.envelope).map(Math.abs));
  const half = Math.max(widest + 1.5, track ? Math.abs(track.offset_m) + 1 : 0);
  const [low, high] = [-1.1, SETTINGS.envelope.height_m.at(-1) + 1];
  const scale = Math.min(sheet.width / (2 * half), sheet.height / (high - low));
  const project = ([left, up]) => [sheet.width / 2 - left * scale, sheet.height / 2 - (up - (low + high) / 2) * scale];
  const depth = Math.max(1.5, 0.12 * along); // far walls are met at a grazing angle, by few rays
  const { points = [] } = picture ?? {};
  const inTrack = (i) =>
    track?.position.every(
      (at, k) => Math.abs(points[i + k] - at - (k ? 0 : track.size[0] / 2)) <= track.size[k] / 2 + (k ? 0.1 : 0.3),
    );
  const hits = [];
  sheet.dots((put) => {
    for (let i = 0; i < points.length; i += 6) {
      if (Math.abs(points[i + 3] - along) > depth) continue;
      const place = project([points[i + 4], points[i + 5]]);
      if (inTrack(i)) hits.push(place);
      else put(...place, HEIGHT_RAMP[130], 2);
    }
  });
  for (const left of ticks(-half, half, 7)) {
    sheet.text(left ? `${Math.abs(left)} ${left > 0 ? "L" : "R"}` : "0 m", project([left, 0])[0], sheet.height - 10, {
      align: "center",
    });
  }
  for (const up of ticks(0, high - 0.3, 5)) {
    const [, y] = project([0, up]);
    sheet.rule(22, y, sheet.width, y);
    sheet.text(up, 8, y);
  }
  const free = !track && along < result.decision.clear_m;
  const colour = free ? COLOUR.clear : COLOUR.text;
  sheet.path(outline.map(project), { stroke: colour, fill: `${colour}10`, width: 1.5, close: true });
  for (const side of SETTINGS.track.rails ? [-0.5, 0.5] : []) {
    const [x, y] = project([side * SETTINGS.track.gauge_m, 0]);
    sheet.box(x - 2, y, 4, 0.16 * scale, COLOUR.text);
  }
  const size = hits.length > 300 ? 2 : 4;
  for (const [x, y] of hits) sheet.box(x - size / 2, y - size / 2, size, size, trackColour(track, result.decision));
  if (track)
    drawTracks(
      sheet,
      { ...result, tracks: [track] },
      focus,
      (point) => project(axis.place(point).slice(1)),
      () => `#${track.id}`,
    );
  sheet.text(`at ${along.toFixed(0)} m`, sheet.width - 10, 14, {
    align: "right",
    colour: COLOUR.text,
    size: 12,
    weight: 600,
  });
}
