// The page at / of `serve`.

const STALE_AFTER_MS = 500; // as /readyz
const GIVE_UP_MS = 3000;
const BRAKE_STAYS_MS = 2 * GIVE_UP_MS; // the slowest answer that is waited for, and the next
const RETRY_MS = 300;
const HEALTH_EVERY_MS = 500;

const dashboard = new Dashboard();
let madeAt = null; // no later than the result on the screen was made, on this page's clock
let connected = true;

function checkAge() {
  const age = performance.now() - madeAt;
  if (madeAt !== null && connected && age <= STALE_AFTER_MS) return;
  const since = madeAt === null ? "" : `: the picture is ${figure(age / 1000, age < 10000 ? 1 : 0)} s old`;
  const why = !connected ? `Connection lost${since}` : since ? `Stale${since}` : "Waiting for the first result";
  // An old `clear` is a danger, and an old brake is none. On a slow link, it must not flicker away between results.
  const { result } = dashboard.scene ?? {};
  if (result?.decision.level === "brake" && age < BRAKE_STAYS_MS) setText("reason", `${explain(result)}. ${why}`);
  else dashboard.showStale(why);
}

/** The server answers with its next result, so a slow page gets fewer frames and never old ones. */
async function followFrames() {
  while (true) {
    try {
      const askedAt = performance.now();
      const response = document.hidden ? await sleep(RETRY_MS) : await get("view/next", GIVE_UP_MS);
      connected = true;
      if (!response) continue;
      const scene = await unpack(await response.json());
      madeAt = askedAt + Number(response.headers.get("Waited-Ms"));
      dashboard.show(scene);
      checkAge();
    } catch {
      connected = false;
      checkAge();
      await sleep(RETRY_MS);
    }
  }
}

function healthChips({ status, backend, rate_hz, latency_ms, dropped, rejected, ...health }) {
  return [
    ["Fallback", health.fallback_reason, true],
    ["Incidents", health.incident_fault, true],
    ["Reload", health.reload_fault, true],
    ["Warnings", health.warnings?.join(", ") || null, true],
    ["Health", status, status !== "ok"],
    ["Backend", backend],
    ["Rate", `${figure(rate_hz, 1)} Hz`],
    ["Latency", latency_ms && `${figure(latency_ms.p50)} ms`],
    ["Dropped", dropped],
    ["Rejected", rejected],
    ["Version", health.version && `${health.version} · ${health.settings_digest}`],
  ];
}

async function followHealth() {
  while (true) {
    try {
      if (!document.hidden) showChips(healthChips(await (await get("health", GIVE_UP_MS)).json()));
    } catch {
      showChips([["Health", "unknown", true]]);
    }
    await sleep(HEALTH_EVERY_MS);
  }
}

setInterval(checkAge, 100);
document.onvisibilitychange = checkAge;
followFrames();
followHealth();
