// The driver's page. examples/client.py has the same logic, for a vehicle's own display.

const STANDING_MPS = 0.3;
const SHORT_REASON_LETTERS = 40;
const TONE_OF = { caution: "caution", brake: "brake", blind: "loss", stale: "loss" };

const feed = new Feed();
const speaker = new Speaker();
const darkness = matchMedia("(prefers-color-scheme: dark)");
let shown = null;
let curtain = null;

/** What the driver is told. An expired result gives no figures, and only a brake outlasts it. */
function advise(result, isValid) {
  const { level, reason, clear_m, safe_speed_mps } = result?.decision ?? {};
  if (level === "brake" && (!isValid || result.blind_for)) {
    return { level, why: `Held with no data. ${isValid ? inWords(result.blind_for) : "Keep braking"}`, isHeld: true };
  }
  if (!isValid) return { level: "stale", why: "The track is not being watched" };
  if (level === "blind") return { level, why: inWords(reason) };
  const cause = causeOf(result);
  const isTooFast = result.motion.speed_mps > safe_speed_mps;
  return {
    level,
    why: level !== "clear" ? inWords(reason) : isTooFast ? "Too fast to stop within sight" : "",
    distanceName: !cause ? "Clear for" : cause.returns ? "Object at" : "Object at about",
    distance_m: cause?.distance_m ?? clear_m,
    safe_speed_mps,
    isTooFast,
  };
}

function show() {
  const result = feed.latest?.result;
  const leftMs = feed.leftMs;
  const advice = advise(result, leftMs > 0);
  const roundedDown = (value) => figure(value == null ? null : Math.floor(Math.max(value, 0)));
  document.body.dataset.level = advice.level;
  document.body.classList.toggle("held", Boolean(advice.isHeld));
  element("limit").classList.toggle("exceeded", Boolean(advice.isTooFast));
  setText("level", advice.level === "stale" ? "no data" : advice.level);
  setText("reason", advice.why);
  element("reason").classList.toggle("long", advice.why.length > SHORT_REASON_LETTERS);
  setText("distance-name", advice.distanceName ?? "Distance");
  setText("distance", roundedDown(advice.distance_m));
  setText("safe-speed", roundedDown(kmh(advice.safe_speed_mps)));
  setText("warnings", leftMs ? result.warnings.map(inWords).join(". ") : "");
  element("sound").hidden = speaker.isOn;
  speaker.keepSounding(TONE_OF[advice.level], !leftMs || mayRunAhead(result));
  if (result !== shown) showSignsOfLife(advice.level, leftMs);
  shown = result;
}

/** A train that is measured to stand or to reverse needs no reminders. */
const mayRunAhead = ({ motion }) =>
  motion.speed_mps == null || motion.source === "carried" || motion.speed_mps > STANDING_MPS;

/**
 * The pulse turns with each result, so that a frozen screen is noticed. The curtain covers the advice when it runs
 * out. The browser animates it on another thread, so it falls even if this script hangs.
 */
function showSignsOfLife(level, leftMs) {
  element("pulse").style.rotate = `${(performance.now() / 10) % 360}deg`;
  curtain?.cancel();
  const fall = { duration: leftMs, easing: "step-end", fill: "forwards" };
  curtain = level === "brake" ? null : element("curtain").animate({ opacity: [0, 1] }, fall);
}

/** The address chooses day or night; if it does not, the device does. */
function followTheLight() {
  const isNight = { "#day": false, "#night": true }[location.hash] ?? darkness.matches;
  document.body.classList.toggle("night", isNight);
  setText("light", isNight ? "Day" : "Night");
}

/** Browsers allow sound only after a touch, and end a wake lock whenever the page is hidden. */
function stayAwake() {
  speaker.audio.resume();
  navigator.wakeLock?.request().catch(() => {});
}

darkness.onchange = followTheLight;
window.onhashchange = followTheLight;
element("light").onclick = () => location.replace(document.body.classList.contains("night") ? "#day" : "#night");
for (const event of ["click", "keydown", "visibilitychange"]) document.addEventListener(event, stayAwake);

followTheLight();
stayAwake();
show();
feed.follow("cab/next", show);
