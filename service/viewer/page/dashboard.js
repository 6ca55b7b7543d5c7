// What the live page and the player share: one frame on the screen, and the user's choices.

const SHRINK_AFTER_FRAMES = 30; // the view from above widens at once, but narrows only after this many frames
const FIGURES = ["speed", "clear", "clear-low", "stopping", "safe-speed"];

function explain(result) {
  const { level, reason, clear_m, stopping_m } = result.decision;
  if (level === "clear") {
    const caveat = stopping_m == null ? `, but ${CANNOT_STOP}` : clear_m < stopping_m ? ", less than it takes to stop" : "";
    return `Seen clear for ${figure(clear_m)} m${caveat}`;
  }
  const cause = causeOf(result);
  if (!cause) return inWords(reason);
  const where = `${inWords(reason)} at ${figure(cause.distance_m)} m`;
  if (!cause.returns) return `${where}, only remembered`;
  if (reason === "crossing" && cause.sideways_mps) return `${where}, to the ${cause.sideways_mps > 0 ? "left" : "right"}`;
  return cause.ttc_s == null ? where : `${where}, ${figure(cause.ttc_s, 1)} s ahead`;
}

function gradientText({ gradient_percent, gradient_source }) {
  if (gradient_percent == null) return "";
  return ` · gradient ${figure(gradient_percent, 1)} % ${GRADIENT_SOURCES[gradient_source]}`;
}

/** A frame that gave no evidence has nothing to draw or list: its objects' distances are only assumed. */
function withoutAssumptions(result) {
  if (!result.blind_for) return result;
  const isMeasured = result.frame != null && result.motion.source !== "carried";
  return {
    ...result,
    tracks: result.tracks.filter((track) => track.returns && result.frame != null),
    motion: isMeasured ? result.motion : {},
    decision: { ...result.decision, stopping_m: isMeasured ? result.decision.stopping_m : null },
  };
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
  driveNotices = [];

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

  showScene(scene) {
    scene.result = withoutAssumptions(scene.result);
    this.scene = scene;
    const { motion, axis, line, frame } = scene.result;
    const place = line ? `${line.route}, chainage ${figure(line.chainage_m)} m · ` : "";
    setText("axis-source", axis.source ? `${place}axis from ${axis.source}${gradientText(motion)}` : "");
    document.body.dataset.frame = frame ?? "";
    this.showNotices();
    this.fitExtent(planExtent(scene));
    this.draw();
  }

  /** Shows the decision of the scene that is on the screen. */
  showDecision() {
    const { result } = this.scene;
    const { level, clear_m, clear_low_m, stopping_m, safe_speed_mps } = result.decision;
    if (level === "brake" && result.blind_for) return this.showHeldBrake(inWords(result.blind_for));
    this.showLevel(level, explain(result));
    this.showFigures(kmh(result.motion.speed_mps), clear_m, clear_low_m, stopping_m, kmh(safe_speed_mps));
  }

  /** Old figures must never pass for the track as it is now. */
  showStale(why) {
    this.showLevel("stale", why, { hasData: false });
    this.showFigures();
  }

  showHeldBrake(why) {
    this.showLevel("brake", `Held with no data. ${why}`, { hasData: false });
    this.showFigures();
  }

  showLevel(level, why, { hasData = true } = {}) {
    const word = level === "stale" ? "no data" : level;
    document.body.dataset.level = level;
    document.body.classList.toggle("no-data", !hasData);
    setText("level", word);
    setText("reason", why);
    document.title = `${word.toUpperCase()} · railsight`;
  }

  showFigures(...values) {
    FIGURES.forEach((id, i) => setText(id, figure(values[i])));
  }

  /** What is wrong with the drive and with this frame. Once shown, the strip stays, so that the page does not jump. */
  showNotices() {
    const { hint, warnings = [] } = this.scene?.result ?? {};
    const ofFrame = [...(hint ? [`Likely cause: ${hint}`] : []), ...warnings.map(inWords)].map((text) => `${text}.`);
    const notices = [...new Set([...this.driveNotices, ...ofFrame])];
    element("notices").hidden &&= !notices.length;
    element("notices").classList.toggle("warning", notices.length > 0);
    setText("notices", notices.join(" ") || "No warning in this frame.");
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
  listTracks({ tracks, decision, blind_for }, focus) {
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
    setText("no-tracks", blind_for ? "Not known" : "None near the track");
  }

  addRow(id) {
    const row = Object.assign(document.createElement("tr"), { tabIndex: 0 });
    row.onpointerdown = () => this.choose({ id });
    row.onkeydown = ({ key }) => key === "Enter" && this.choose({ id });
    this.rows.set(id, row);
    return row;
  }
}
