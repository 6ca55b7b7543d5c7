// The review's pictures, and the reviewer's marks. Its text is written by fleet/review_page.py.

const PICTURE_SIZE = "width: 320px; height: 210px";
const PICTURE_SHARPNESS = 1.5;
const SIDE_VIEW_M = 4; // before and behind the object
const DEFAULT_SETTINGS = structuredClone(SETTINGS);

const dataIn = (parent) => JSON.parse(parent.querySelector("script").textContent);

/** A picture of the album as a scene that the panels can draw. */
function sceneOf({ result, points, step_m }) {
  const axis = result.axis.points.length > 1 ? new Axis(result.axis) : null;
  const steps = new Int16Array(Uint8Array.from(atob(points), (letter) => letter.charCodeAt(0)).buffer);
  const placed = new Float32Array(2 * steps.length);
  for (let i = 0; i < steps.length; i += 3) {
    const point = [steps[i] * step_m, steps[i + 1] * step_m, steps[i + 2] * step_m];
    placed.set([...point, ...(axis?.place(point) ?? [NaN, NaN, NaN])], 2 * i);
  }
  return { result, axis, picture: { points: placed } };
}

/** What stands in the envelope's width around the object, seen from the side: a wall is long, and a person is not. */
function drawSide(canvas, { result, axis, picture: { points } }, { track, along }) {
  const sheet = new Sheet(canvas);
  if (!axis || !track) return sheet.notice("No track axis");
  const [leftmost, rightmost] = envelopeEdges(SETTINGS.envelope);
  const middle = mix(track.position, 1, [track.size[0], 0, 0], 0.5);
  const scale = sheet.width / (2 * SIDE_VIEW_M);
  const project = (ahead, up) => [sheet.width / 2 + (ahead - along) * scale, sheet.height - 40 - up * scale];
  for (const up of ticks(0, 3.5, 4)) {
    const [, y] = project(along, up);
    sheet.rule(22, y, sheet.width, y);
    sheet.text(up, 8, y);
  }
  for (const ahead of ticks(along - 0.8 * SIDE_VIEW_M, along + 0.8 * SIDE_VIEW_M, 4)) {
    sheet.text(`${ahead} m`, project(ahead, 0)[0], sheet.height - 10, { align: "center" });
  }
  for (let i = 0; i < points.length; i += 6) {
    const [ahead, left, up] = points.subarray(i + 3, i + 6);
    const isObject = middle.every((at, k) => Math.abs(points[i + k] - at) < track.size[k] / 2 + 0.1);
    if (!isObject && (left > leftmost || left < rightmost)) continue;
    const [x, y] = project(ahead, up);
    sheet.box(x - 1, y - 1, 3, 3, isObject ? trackColour(track, result.decision) : COLOUR.muted);
  }
  sheet.text("from the side", sheet.width - 10, 14, { align: "right", colour: COLOUR.text, size: 12, weight: 600 });
}

/** Each picture is kept as an image, because browsers allow only so many canvases. */
function drawFigure(figure) {
  const kept = dataIn(figure);
  Object.assign(SETTINGS, DEFAULT_SETTINGS, kept.settings);
  const scene = sceneOf(kept);
  const focus = focusOf(scene.result);
  const panels = {
    "From above": (canvas) => drawPlan(canvas, scene, focus, planExtent(scene)),
    "Cross-section": (canvas) => drawSection(canvas, scene, focus),
    "From the side": (canvas) => drawSide(canvas, scene, focus),
  };
  for (const [alt, draw] of Object.entries(panels)) {
    const canvas = figure.appendChild(document.createElement("canvas"));
    draw(Object.assign(canvas, { style: PICTURE_SIZE, sharpness: PICTURE_SHARPNESS }));
    canvas.replaceWith(Object.assign(new Image(), { alt, title: alt, src: canvas.toDataURL() }));
  }
  if (kept.settings.envelope) return;
  const textContent = "Its settings could not be read, so the default envelope is drawn.";
  figure.append(Object.assign(document.createElement("figcaption"), { textContent }));
}

async function drawFigures() {
  for (const figure of document.querySelectorAll("figure")) {
    drawFigure(figure);
    await sleep(0); // so that the reviewer can begin meanwhile
  }
  document.body.dataset.drawn = "all";
}

/** One alarm's mark and note. The browser keeps them until a newer page shows that the file has them. */
class Mark {
  constructor(fieldset) {
    Object.assign(this, dataIn(fieldset));
    this.choices = [...fieldset.querySelectorAll('[type="radio"]')];
    this.note = fieldset.querySelector('[type="text"]');
    this.key = `railsight verdict ${JSON.stringify(this.entry)}`;
    const { verdict, note } = this.#remembered() ?? this.entry;
    for (const choice of this.choices) choice.checked = choice.value === verdict;
    this.note.value = note;
    fieldset.addEventListener("input", () => this.#remember());
  }

  get value() {
    return { verdict: this.choices.find((choice) => choice.checked)?.value ?? "", note: this.note.value };
  }

  get isChanged() {
    return this.value.verdict !== this.entry.verdict || this.value.note !== this.entry.note;
  }

  #remembered() {
    try {
      return JSON.parse(localStorage.getItem(this.key));
    } catch {
      return null; // this browser keeps nothing for a local file
    }
  }

  #remember() {
    try {
      localStorage.setItem(this.key, JSON.stringify(this.value));
    } catch {
      // The marks then last as long as the page, and leaving it asks first.
    }
  }
}

/** A JSON string is a TOML string, but for DEL and for halves of a pair. */
const tomlValue = (value) =>
  typeof value === "string" ? JSON.stringify(value.toWellFormed()).replaceAll("\x7f", "\\u007f") : String(value);

/** All that the file held, with the marks of this page. */
function verdictsText(marks) {
  const { heading, entries } = dataIn(element("saving"));
  for (const mark of marks) {
    if (mark.index != null) entries[mark.index] = { ...mark.entry, ...entries[mark.index], ...mark.value };
    else if (mark.isChanged) entries.push({ ...mark.entry, ...mark.value });
  }
  const lines = (entry) => Object.entries(entry).map(([key, value]) => `${key} = ${tomlValue(value)}\n`);
  return heading + entries.map((entry) => `\n[[alarm]]\n${lines(entry).join("")}`).join("");
}

function offerMarking() {
  const marks = [...document.querySelectorAll("fieldset")].map((fieldset) => new Mark(fieldset));
  let isSaved = !marks.some((mark) => mark.isChanged);
  const showProgress = () => {
    const marked = marks.filter((mark) => mark.value.verdict).length;
    setText("progress", `${marked} of ${marks.length} are marked${isSaved ? "" : ", and not yet saved"}`);
  };
  document.addEventListener("input", () => {
    isSaved = false;
    showProgress();
  });
  element("save").addEventListener("click", () => {
    const href = URL.createObjectURL(new Blob([verdictsText(marks)], { type: "application/toml" }));
    Object.assign(document.createElement("a"), { href, download: "verdicts.toml" }).click();
    isSaved = true;
    showProgress();
  });
  addEventListener("beforeunload", (event) => isSaved || event.preventDefault());
  showProgress();
}

if (element("saving")) offerMarking();
drawFigures();
