// The page of `railsight view`: a recorded drive, which can be played while it is still being worked through.

const GIVE_UP_MS = 10000;
const DRIVE_EVERY_MS = 700;

const dashboard = new Dashboard();
const scrub = element("scrub");
let drive = { profile: { frames: 0, bins: [] }, events: [], event_list: [], finished: false };
let position = Math.max(Number(location.hash.slice(1)) || 0, 0); // in frames, with a fraction while playing
let shown = null;
let playing = false;

const lastFrame = () => drive.profile.frames - 1;
const nextEvent = () => drive.events.find((frame) => frame > position);
const previousEvent = () => drive.events.findLast((frame) => frame < Math.floor(position));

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
  for (const [frame, level, time_s] of drive.event_list.slice(list.children.length)) {
    const button = Object.assign(document.createElement("button"), { textContent: `${clock(time_s)} ${level}` });
    button.style.setProperty("--colour", COLOUR[level]);
    button.onclick = () => jump(frame);
    list.appendChild(document.createElement("li")).append(button);
  }
}

function drawTimeline() {
  const sheet = new Sheet(element("timeline"));
  element("next-event").disabled = nextEvent() == null;
  element("previous-event").disabled = previousEvent() == null;
  if (!drive.profile.frames) return;
  drawDistances(sheet, drive.profile, { left: 0, right: sheet.width, top: 3, bottom: sheet.height - 10 });
  drawLevels(sheet, drive.profile, { left: 0, right: sheet.width, top: sheet.height - 8, bottom: sheet.height });
  sheet.box(((shown + 0.5) / drive.profile.frames) * sheet.width - 1.5, 0, 3, sheet.height, COLOUR.text);
}

async function show(frame) {
  const snapshot = await (await get(`view/frames/${frame}`, GIVE_UP_MS)).json();
  dashboard.show(await unpack(snapshot));
  shown = frame;
  if (frame === Math.floor(position)) scrub.value = frame;
  setText("time", clock(snapshot.time_s));
  setText("frame", `frame ${frame}`);
  drawTimeline();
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
      drive = await (
        await get(`view/drive?known=${drive.profile.frames}`, GIVE_UP_MS)
      )
        .json()
        .then((news) => ({ ...drive, ...news }));
      scrub.max = Math.max(lastFrame(), 0);
      setText("duration", clock(drive.end_s));
      showChips([
        ["Damaged", drive.losses || null, true],
        ["Fallback", drive.fallback_reason, true],
        ["Backend", drive.backend],
        [drive.finished ? "Frames" : "Working, frames so far", drive.profile.frames],
        ["Events", drive.events.length],
      ]);
      listEvents();
      drawTimeline();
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
scrub.oninput = () => jump(Number(scrub.value));
window.onhashchange = () => jump(Number(location.hash.slice(1)) || 0);

element("transport").hidden = false;
dashboard.showStale("Waiting for the first frame");
setPlaying(!location.hash);
followDrive();
followPosition();
