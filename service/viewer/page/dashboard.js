// What the live page and the player share: one frame on the screen, and the user's choices.

const setText = (id, text) => (element(id).textContent = text);
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const figure = (value, digits = 0) => (value == null ? "–" : (+value.toFixed(digits)).toFixed(digits));
const kmh = (mps) => (mps == null ? null : mps * 3.6);
const SHRINK_AFTER_FRAMES = 30; // the view from above widens at once, but does not pump

async function get(url, limitMs) {
  const response = await fetch(url, { cache: "no-store", signal: AbortSignal.timeout(limitMs) });
  if ((response.headers.get("Page") ?? element("page").dataset.id) !== element("page").dataset.id) {
    // The server was started again, or has other settings: nothing of it may be drawn against the old ones.
    history.replaceState(null, "", location.pathname);
    location.reload();
    await sleep(limitMs);
    throw new Error("the page is out of date");
  }
  return response.status === 204 ? null : response;
}

function explain({ decision: { level, reason, track_id, clear_m, stopping_m }, tracks }) {
  if (level === "clear")
    return `Seen clear for ${figure(clear_m)} m${clear_m < stopping_m ? ", less than it takes to stop" : ""}`;
  const track = tracks.find(({ id }) => id === track_id);
  const words = REASONS[reason] ?? reason;
  if (!track) return words;
  if (!track.returns) return `${words} at ${figure(track.distance_m)} m, only remembered`;
  return `${words} at ${figure(track.distance_m)} m${track.ttc_s == null ? "" : `, ${figure(track.ttc_s, 1)} s ahead`}`;
}

/** Each chip is [name, value, trouble]; one with no value is left out. */
function showChips(chips) {
  const shown = chips
    .filter(([, value]) => value != null)
    .map(([name, value, trouble]) => {
      const chip = Object.assign(document.createElement("li"), { className: trouble ? "trouble" : "", title: value });
      chip.append(`${name} `, Object.assign(document.createElement("b"), { textContent: value }));
      return chip;
    });
  element("chips").replaceChildren(...shown);
}

class Dashboard {
  scene = null;
  chosen = {};
  zoom = null; // until the user picks one, it suits what is in focus
  extent = { ahead: 0, left: 0, right: 0 };
  framesTooWide = 0;
  rows = new Map();
  boxes = {};

  constructor() {
    for (const name of ["range", "lamina", "plan"]) element(name).onpointerdown = (event) => this.pick(name, event);
    for (const button of document.querySelectorAll("[data-zoom]")) {
      button.onclick = () => {
        this.zoom = button.dataset.zoom;
        this.draw();
      };
    }
    element("follow").onclick = () => this.choose({});
    new ResizeObserver(() => this.draw()).observe(document.querySelector("main"));
  }

  show(scene) {
    this.scene = scene;
    const { decision, motion, axis, line, frame } = scene.result;
    this.showLevel(decision.level, decision.level, explain(scene.result));
    this.showFigures(kmh(motion.speed_mps), decision.clear_m, decision.stopping_m, kmh(decision.safe_speed_mps));
    const place = line ? `${line.route}, chainage ${figure(line.chainage_m)} m · ` : "";
    setText("axis-source", axis.source ? `${place}axis from ${axis.source}` : "");
    document.body.dataset.frame = frame ?? "";
    this.fitExtent(planExtent(scene));
    this.draw();
  }

  /** Old figures must never pass for the track as it is now. */
  showStale(why) {
    this.showLevel("stale", "no data", why);
    this.showFigures(null, null, null, null);
  }

  showLevel(level, word, why) {
    document.body.dataset.level = level;
    if (element("level").textContent !== word) setText("level", word); // a screen reader speaks each change
    setText("reason", why);
    document.title = `${word.toUpperCase()} · railsight`;
  }

  showFigures(...values) {
    ["speed", "clear", "stopping", "safe-speed"].forEach((id, i) => setText(id, figure(values[i])));
  }

  fitExtent(needed) {
    const sides = Object.keys(needed);
    this.framesTooWide = sides.some((side) => needed[side] < this.extent[side]) ? this.framesTooWide + 1 : 0;
    const shrink = this.framesTooWide > SHRINK_AFTER_FRAMES;
    for (const side of sides) this.extent[side] = shrink ? needed[side] : Math.max(needed[side], this.extent[side]);
  }

  pick(panel, { offsetX: x, offsetY: y }) {
    const slack = 8;
    const hit = ({ left, right, top, bottom }) =>
      x > left - slack && x < right + slack && y > top - slack && y < bottom + slack;
    const area = ({ left, right, top, bottom }) => (right - left) * (bottom - top);
    const box = this.boxes[panel]?.filter(hit).sort((a, b) => area(a) - area(b))[0];
    const along = panel === "plan" ? this.alongAt?.(x, y) : null;
    if (box) this.choose({ id: box.id });
    else if (along > 0) this.choose({ along });
  }

  choose(chosen) {
    this.chosen = chosen;
    element("follow").hidden = !Object.keys(chosen).length;
    this.draw();
  }

  draw() {
    const { scene } = this;
    if (!scene) return;
    const focus = focusOf(scene.result, this.chosen);
    const zoom = this.zoom ?? zoomFor(focus);
    for (const button of document.querySelectorAll("[data-zoom]"))
      button.setAttribute("aria-pressed", button.dataset.zoom === zoom);
    for (const kind of ["range", "lamina"]) this.boxes[kind] = drawImage(element(kind), kind, scene, focus, zoom);
    ({ boxes: this.boxes.plan, alongAt: this.alongAt } = drawPlan(element("plan"), scene, focus, this.extent));
    drawSection(element("section"), scene, focus);
    this.listTracks(scene.result, focus);
  }

  /** Rows are kept from frame to frame, so that they can be clicked and focused while they change. */
  listTracks({ tracks, decision }, focus) {
    const body = element("tracks");
    for (const [id, row] of this.rows) {
      if (!tracks.some((track) => track.id === id)) (row.remove(), this.rows.delete(id));
    }
    tracks
      .toSorted((a, b) => b.intrudes - a.intrudes || a.distance_m - b.distance_m)
      .forEach((track, place) => {
        const row = this.rows.get(track.id) ?? this.addRow(track.id);
        const side = `${figure(Math.abs(track.offset_m), 1)} ${track.offset_m > 0 ? "L" : "R"}`;
        const size = `${figure(track.size[1], 1)} × ${figure(track.size[2], 1)}`;
        const cells = [
          `#${track.id}${track.intrudes ? " inside" : ""}`,
          figure(track.distance_m, 1),
          side,
          size,
          figure(track.depth_m, 1),
          track.returns || "memory",
        ];
        cells.forEach((text, i) => ((row.cells[i] ?? row.insertCell()).textContent = text));
        row.cells[0].style.color = trackColour(track, decision);
        row.classList.toggle("chosen", track === focus.track);
        if (body.children[place] !== row) body.insertBefore(row, body.children[place]);
      });
    element("no-tracks").hidden = tracks.length > 0;
    setText("no-tracks", decision.level === "blind" ? "Not known" : "None near the track");
  }

  addRow(id) {
    const row = Object.assign(document.createElement("tr"), { tabIndex: 0 });
    row.onpointerdown = () => this.choose({ id });
    row.onkeydown = ({ key }) => key === "Enter" && this.choose({ id });
    this.rows.set(id, row);
    return row;
  }
}
