// The page of `railsight view`: a recorded drive, which can be played while it is still being worked through.

const GIVE_UP_MS = 10000;
const DRIVE_EVERY_MS = 700;

const dashboard = new Dashboard();
const scrub = element("scrub");
let drive = { frames: 0, bins: [], events: [], notices: [], finished: false };
let position = Math.max(Number(location.hash.slice(1)) || 0, 0); // in frames, with a fraction while playing
let shown = null;
let shownAtS = 0;
let playing = false;

const lastFrame = () => drive.frames - 1;
const nextEvent = () => drive.events.find(([frame]) => frame > position)?.[0];
const previousEvent = () => drive.events.findLast(([frame]) => frame < Math.floor(position))?.[0];

function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

/** The slider runs in time, as the chart under it does, and in steps of one frame's period. */
const stepAt = (time_s) => Math.round((time_s - drive.span_s[0]) / drive.period_s);

/** In a gap of the recording, this is the frame after it. */
function frameAt(step) {
  const time_s = drive.span_s[0] + (step + 0.5) * drive.period_s;
  const bin = Math.max(drive.bins.findLastIndex(([, start_s]) => start_s <= time_s), 0);
  const [first, start_s, end_s] = drive.bins[bin];
  const next = drive.bins[bin + 1]?.[0] ?? drive.frames;
  return Math.min(Math.floor(first + ((next - first) * (time_s - start_s)) / (end_s - start_s)), next);
}

function setPlaying(wanted) {
  if (wanted && drive.finished && position >= lastFrame()) position = 0;
  playing = wanted;
  setText("play", playing ? "Pause" : "Play");
  history.replaceState(null, "", playing ? location.pathname : `#${Math.floor(position)}`); // so a reload keeps it
}

function jump(frame) {
  if (frame == null) return;
  position = clamp(frame, 0, Math.max(lastFrame(), 0));
  setPlaying(false);
}

function listEvents() {
  const list = element("events");
  for (const [frame, level, time_s] of drive.events.slice(list.children.length)) {
    const button = Object.assign(document.createElement("button"), { textContent: `${clock(time_s)} ${level}` });
    button.style.setProperty("--colour", COLOUR[level]);
    button.onclick = () => jump(frame);
    list.appendChild(document.createElement("li")).append(button);
  }
}

function showPosition() {
  element("next-event").disabled = nextEvent() == null;
  element("previous-event").disabled = previousEvent() == null;
  if (!drive.frames) return;
  const [start_s, end_s] = drive.span_s;
  element("cursor").style.left = `${(100 * (shownAtS + drive.period_s / 2 - start_s)) / (end_s - start_s)}%`;
}

function showOverview() {
  element("timeline").innerHTML = drive.chart; // made by chart.py, from numbers alone
  scrub.max = stepAt(drive.end_s);
  setText("duration", clock(drive.end_s));
  dashboard.driveNotices = drive.notices;
  dashboard.showNotices();
  listEvents();
  showPosition();
}

async function show(frame) {
  const snapshot = await (await get(`view/frames/${frame}`, GIVE_UP_MS)).json();
  dashboard.showScene(await unpack(snapshot));
  dashboard.showDecision();
  shown = frame;
  shownAtS = snapshot.time_s;
  if (frame === Math.floor(position)) scrub.value = stepAt(shownAtS);
  setText("time", clock(snapshot.time_s));
  setText("frame", `frame ${frame}`);
  showPosition();
}

function loseConnection() {
  shown = null;
  dashboard.showStale("Connection lost: railsight view has stopped");
}

async function followPosition() {
  for (let before = performance.now(); ;) {
    const now = await new Promise(requestAnimationFrame);
    const seconds = clamp((now - before) / 1000, 0, 0.5); // a hidden tab takes up where it was
    before = now;
    if (lastFrame() < 0) continue;
    if (playing) position = Math.min(position + (seconds * element("rate").value) / drive.period_s, lastFrame());
    if (playing && drive.finished && position === lastFrame()) setPlaying(false);
    const frame = Math.min(Math.floor(position), lastFrame());
    if (frame !== shown) await show(frame).catch(() => (loseConnection(), sleep(DRIVE_EVERY_MS)));
  }
}

async function followDrive() {
  while (true) {
    try {
      const news = await (await get(`view/drive?known=${drive.frames}`, GIVE_UP_MS)).json();
      drive = { ...drive, ...news };
      if (news.chart) showOverview();
      showChips([
        ["Damaged", drive.losses || null, true],
        ["Fallback", drive.fallback_reason, true],
        ["Backend", drive.backend],
        [drive.finished ? "Frames" : "Working, frames so far", drive.frames],
        ["Episodes", drive.episodes],
      ]);
    } catch {
      loseConnection();
    }
    await sleep(DRIVE_EVERY_MS);
  }
}

const KEYS = {
  " ": () => setPlaying(!playing),
  ArrowLeft: () => jump(Math.floor(position) - 1),
  ArrowRight: () => jump(Math.floor(position) + 1),
  n: () => jump(nextEvent()),
  p: () => jump(previousEvent()),
};
document.onkeydown = (event) => {
  const action = KEYS[event.key] ?? KEYS[event.key.toLowerCase()];
  if (!action || event.target.matches("select") || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
};
document.onkeyup = (event) => event.key === " " && event.preventDefault(); // or it would also press the last button
element("rate").onchange = () => element("rate").blur();
element("play").onclick = KEYS[" "];
element("next-event").onclick = KEYS.n;
element("previous-event").onclick = KEYS.p;
scrub.oninput = () => drive.frames && jump(frameAt(Number(scrub.value)));
window.onhashchange = () => jump(Number(location.hash.slice(1)) || 0);

element("transport").hidden = false;
dashboard.showStale("Waiting for the first frame");
setPlaying(!location.hash);
followDrive();
followPosition();
