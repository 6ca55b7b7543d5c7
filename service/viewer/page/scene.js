// A snapshot (see snapshot.py) as points in space. Vectors are [x, y, z]: forward, left, up.

const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const mix = (a, ka, b, kb) => a.map((value, k) => value * ka + b[k] * kb);
const unit = (a) => a.map((value) => value / Math.hypot(...a));
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const DEGREE = Math.PI / 180;
const [NEVER_FIRES, RETURN] = [0, 2];

/** The track's centre line, and coordinates along it, to its left and above it. */
class Axis {
  constructor({ points, roll_deg }) {
    let along = 0;
    this.knots = points.map((origin, i) => {
      const before = points[Math.max(i - 1, 0)];
      const ahead = unit(mix(points[Math.min(i + 1, points.length - 1)], 1, before, -1));
      const side = unit([-ahead[1], ahead[0], 0]);
      const top = [-ahead[2] * side[1], ahead[2] * side[0], Math.hypot(ahead[0], ahead[1])];
      const roll = (roll_deg[i] ?? 0) * DEGREE;
      const [cos, sin] = [Math.cos(roll), Math.sin(roll)];
      along += Math.hypot(...mix(origin, 1, before, -1));
      return { along, origin, ahead, left: mix(side, cos, top, sin), up: mix(top, cos, side, -sin) };
    });
    this.length = along;
    this.step = along / (points.length - 1);
  }

  knot(along) {
    return this.knots[clamp(Math.round(along / this.step), 0, this.knots.length - 1)];
  }

  point(along, left = 0, up = 0) {
    const knot = this.knot(along);
    return mix(mix(knot.origin, 1, knot.ahead, along - knot.along), 1, mix(knot.left, left, knot.up, up), 1);
  }

  /** The line that runs beside the axis from one distance to another. */
  line(from, to, left = 0, up = 0) {
    const between = this.knots.map((knot) => knot.along).filter((along) => along > from && along < to);
    return [from, ...between, to].map((along) => this.point(along, left, up));
  }

  /** Writes the point's along, left and up into `placed`, which spares an array for each ray. */
  place(point, placed = [0, 0, 0]) {
    placed[0] = point[0];
    for (let pass = 0; pass < 2; pass++) {
      const { along, origin, ahead, left, up } = this.knot(placed[0]);
      const offset = [point[0] - origin[0], point[1] - origin[1], point[2] - origin[2]];
      placed[0] = along + dot(offset, ahead);
      placed[1] = dot(offset, left);
      placed[2] = dot(offset, up);
    }
    return placed;
  }
}

async function inflate(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

async function unpackPicture(picture, axis) {
  const { elevation_deg, azimuth_deg, nearest_m, steps_an_e_fold, aim_step_deg } = picture;
  const [columns, rays] = [azimuth_deg.length, azimuth_deg.length * elevation_deg.length];
  const bytes = await inflate(picture.rays);
  const returns = (bytes.length - rays) / 5;
  for (let i = rays + 1; i < bytes.length; i++) bytes[i] += bytes[i - 1];
  const [high, low, brightness, offLeft, offUp] = [Uint8Array, Uint8Array, Uint8Array, Int8Array, Int8Array].map(
    (Plane, i) => new Plane(bytes.buffer, rays + i * returns, returns),
  );
  const range = new Float32Array(rays); // 0 where there is no return
  const contrast = new Uint8Array(rays);
  const source = new Int32Array(rays); // the ray that paints each cell: its neighbour, if it never fires
  const points = new Float32Array(6 * returns); // x, y, z, along, left, up of each return
  const placed = [NaN, NaN, NaN];
  for (let ray = 0, i = 0; ray < rays; ray++) {
    const column = ray % columns;
    source[ray] = bytes[ray] !== NEVER_FIRES ? ray : column ? source[ray - 1] : ray + 1;
    if (bytes[ray] !== RETURN) {
      // Without rings the rows are only a grid, and some fall between the sensor's beams.
      const between = bytes[ray - columns] === RETURN && ray + columns < rays && bytes[ray + columns] === RETURN;
      if (between && !picture.has_rings) source[ray] = ray - columns;
      continue;
    }
    const metres = nearest_m * Math.exp((high[i] * 256 + low[i]) / steps_an_e_fold);
    const azimuth = (azimuth_deg[column] + offLeft[i] * aim_step_deg) * DEGREE;
    const elevation = (elevation_deg[(ray - column) / columns] + offUp[i] * aim_step_deg) * DEGREE;
    const level = metres * Math.cos(elevation);
    const point = [level * Math.cos(azimuth), level * Math.sin(azimuth), metres * Math.sin(elevation)];
    axis?.place(point, placed);
    for (let k = 0; k < 3; k++) {
      points[6 * i + k] = point[k];
      points[6 * i + 3 + k] = placed[k];
    }
    range[ray] = metres;
    contrast[ray] = brightness[i++];
  }
  return { elevation_deg, azimuth_deg, range, contrast, source, points };
}

async function unpack({ result, picture }) {
  const axis = result.axis.points.length > 1 ? new Axis(result.axis) : null;
  return { result, axis, picture: picture && (await unpackPicture(picture, axis)) };
}

/** The envelope's outline as [left, up] pairs. */
function envelopeOutline({ height_m, half_width_m, left_m, right_m }) {
  const side = (widths, sign) => height_m.map((height, i) => [sign * (widths[i] ?? half_width_m[i]), height]);
  return [...side(left_m, 1), ...side(right_m, -1).reverse()];
}

/** Its leftmost and rightmost offsets. */
function envelopeEdges(envelope) {
  const offsets = envelopeOutline(envelope).map(([left]) => left);
  return [Math.max(...offsets), Math.min(...offsets)];
}
