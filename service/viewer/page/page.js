// What all pages share: small helpers, and how a result is read.

const element = (id) => document.getElementById(id);
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const figure = (value, digits = 0) => (value == null ? "–" : (+value.toFixed(digits)).toFixed(digits));
const kmh = (mps) => (mps == null ? null : mps * 3.6);
const inWords = (code) => REASONS[code] ?? code;
const causeOf = ({ decision, tracks }) => tracks.find(({ id }) => id === decision.track_id);

/** Text that is the same is left alone, because a screen reader speaks each change. */
function setText(id, text) {
  if (element(id).textContent !== text) element(id).textContent = text;
}

/** Null if the server had nothing to give. */
async function get(url, limitMs) {
  const response = await fetch(url, { cache: "no-store", signal: AbortSignal.timeout(limitMs) });
  const page = response.headers.get("Page");
  if (page && page !== element("page").dataset.id) {
    // The server was started again, or has other settings: nothing of it may be drawn against the old ones.
    history.replaceState(null, "", location.pathname);
    location.reload();
    await sleep(limitMs);
    throw new Error("the page is out of date");
  }
  return response.status === 204 ? null : response;
}
