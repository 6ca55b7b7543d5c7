// The page at / of `serve`.

const HEALTH_EVERY_MS = 500;

const dashboard = new Dashboard();
const feed = new Feed();

function show() {
  const { latest, connected, ageMs } = feed;
  if (latest && latest !== dashboard.scene) dashboard.showScene(latest);
  if (feed.leftMs) return dashboard.showDecision();
  const since = latest ? `: the picture is ${figure(ageMs / 1000, ageMs < 10000 ? 1 : 0)} s old` : "";
  const why = !connected ? `Connection lost${since}` : since ? `Stale${since}` : "Waiting for the first result";
  // Only a newer result ends a brake.
  if (latest?.result.decision.level === "brake") dashboard.showHeldBrake(why);
  else dashboard.showStale(why);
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

feed.follow("view/next", show, { prepare: unpack, isWanted: () => !document.hidden });
followHealth();
