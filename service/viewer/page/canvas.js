// Colours, and the few strokes that every panel is made of.

const theme = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const COLOUR = Object.fromEntries(
  ["clear", "caution", "brake", "blind", "text", "muted", "line", "well", "object"].map((name) => [
    name,
    theme(name),
  ]),
);
const FONT = getComputedStyle(document.body).fontFamily;

/** 256 opaque pixels that run through the given colours. */
function ramp(...stops) {
  const context = new OffscreenCanvas(256, 1).getContext("2d");
  const gradient = context.createLinearGradient(0, 0, 256, 0);
  stops.forEach((stop, i) => gradient.addColorStop(i / (stops.length - 1), stop));
  context.fillStyle = gradient;
  context.fillRect(0, 0, 256, 1);
  return new Uint32Array(context.getImageData(0, 0, 256, 1).data.buffer);
}

function dim(pixel, share) {
  const scale = Math.round(share * 256);
  return 0xff000000 | ((((pixel & 0xff00ff) * scale) >>> 8) & 0xff00ff) | ((((pixel & 0xff00) * scale) >>> 8) & 0xff00);
}

/** Multiples of a round step from `low` to `high`, about `count` of them at most. */
function ticks(low, high, count) {
  const rough = (high - low) / Math.max(count, 1) || 1;
  const step = [1, 2, 5, 10].map((k) => k * 10 ** Math.floor(Math.log10(rough))).find((round) => round >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => +((first + i) * step).toPrecision(9));
}

/** A cleared canvas, drawn on in CSS pixels. It is as sharp as the screen, unless the canvas has a `sharpness`. */
class Sheet {
  constructor(canvas) {
    [this.width, this.height] = [canvas.clientWidth || 1, canvas.clientHeight || 1];
    this.sharpness = canvas.sharpness ?? devicePixelRatio;
    const [across, down] = [this.width, this.height].map((side) => Math.ceil(side * this.sharpness));
    if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
    this.context = canvas.getContext("2d");
    this.context.setTransform(this.sharpness, 0, 0, this.sharpness, 0, 0);
    this.context.lineJoin = "round";
    this.tags = canvas.tags = [];
    this.box(0, 0, this.width, this.height, COLOUR.well);
  }

  /** Lets `paint(pixels, across, down)` set the screen's own pixels, which is far faster than a shape for each ray. */
  pixels(paint) {
    const image = new ImageData(this.context.canvas.width, this.context.canvas.height);
    paint(new Uint32Array(image.data.buffer).fill(Sheet.EMPTY), image.width, image.height);
    this.context.putImageData(image, 0, 0);
  }

  /** Square dots. `scatter` is given a function of x, y, pixel and size. */
  dots(scatter) {
    this.pixels((pixels, across, down) => {
      const scale = this.sharpness;
      scatter((x, y, pixel, size) => {
        const side = Math.round(size * scale);
        const [left, top] = [Math.round(x * scale - side / 2), Math.round(y * scale - side / 2)];
        if (!(left >= 0 && top >= 0 && left + side <= across && top + side <= down)) return;
        for (let row = top; row < top + side; row++) {
          for (let column = left; column < left + side; column++) pixels[row * across + column] = pixel;
        }
      });
    });
  }

  box(x, y, width, height, colour) {
    this.context.fillStyle = colour;
    this.context.fillRect(x, y, width, height);
  }

  path(points, { stroke, fill, width = 1, dash = [], close = false }) {
    const { context } = this;
    context.beginPath();
    for (const [x, y] of points) context.lineTo(x, y);
    if (close) context.closePath();
    if (fill) Object.assign(context, { fillStyle: fill }).fill();
    context.setLineDash(dash);
    if (stroke) Object.assign(context, { strokeStyle: stroke, lineWidth: width }).stroke();
  }

  rule(x0, y0, x1, y1, style = { stroke: `${COLOUR.muted}26` }) {
    this.path(
      [
        [x0, y0],
        [x1, y1],
      ],
      style,
    );
  }

  outline({ left, top, right, bottom }, style) {
    this.path(
      [
        [left, top],
        [right, top],
        [right, bottom],
        [left, bottom],
      ],
      { ...style, close: true },
    );
  }

  text(text, x, y, { colour = COLOUR.muted, align = "left", size = 11, weight = 400 } = {}) {
    Object.assign(this.context, {
      font: `${weight} ${size}px ${FONT}`,
      fillStyle: colour,
      textAlign: align,
      textBaseline: "middle",
    });
    this.context.fillText(text, x, y);
  }

  /** A filled label centred on a point, and kept on the sheet. It gives way to those that are there already. */
  tag(text, x, y, colour) {
    this.context.font = `600 12px ${FONT}`;
    const half = this.context.measureText(text).width / 2 + 6;
    [x, y] = [clamp(x, half, this.width - half), clamp(y, 9, this.height - 9)];
    if (this.tags.some((tag) => Math.abs(tag.x - x) < tag.half + half && Math.abs(tag.y - y) < 18)) return;
    this.tags.push({ text, x, y, half });
    this.context.beginPath();
    this.context.roundRect(x - half, y - 9, 2 * half, 18, 3);
    Object.assign(this.context, { fillStyle: colour }).fill();
    this.text(text, x, y + 0.5, { colour: COLOUR.well, align: "center", size: 12, weight: 600 });
  }

  notice(text) {
    this.text(text, this.width / 2, this.height / 2, { align: "center", size: 14 });
  }

  static EMPTY = ramp(COLOUR.well, COLOUR.well)[0];
}
