// The results of `serve` (see live.py), and how long the newest one may be shown.

const GIVE_UP_MS = 3000;
const RETRY_MS = 300;
const CHECK_EVERY_MS = 100;

// One clock stands still while the machine sleeps, and the other can be set. So the greater of the two ages counts.
const readClocks = () => [performance.now(), Date.now()];

class Feed {
  latest = null; // the newest snapshot, however old
  connected = true;
  #madeAt = readClocks(); // no later than the newest result was made
  #validForMs = 0;
  #expiry;

  get ageMs() {
    return Math.max(...readClocks().map((now, clock) => now - this.#madeAt[clock]));
  }

  /** How much longer the newest result may be shown. */
  get leftMs() {
    return Math.max(this.#validForMs - this.ageMs, 0);
  }

  /**
   * Calls `show` whenever a result comes or runs out, and ten times a second. The server answers each request with
   * its next result, so a slow page gets fewer results and never a queue of old ones.
   */
  async follow(url, show, { prepare = (snapshot) => snapshot, isWanted = () => true } = {}) {
    setInterval(show, CHECK_EVERY_MS);
    document.addEventListener("visibilitychange", show);
    while (true) {
      try {
        await (isWanted() ? this.#takeNext(url, prepare) : sleep(RETRY_MS));
        this.connected = true;
        clearTimeout(this.#expiry);
        this.#expiry = setTimeout(show, this.leftMs + 1);
        show();
      } catch {
        this.connected = false;
        this.#validForMs = 0;
        show();
        await sleep(RETRY_MS);
      }
    }
  }

  async #takeNext(url, prepare) {
    const askedAt = readClocks();
    const response = await get(url, GIVE_UP_MS);
    if (!response) return;
    this.latest = await prepare(await response.json());
    this.#madeAt = askedAt.map((time) => time + Number(response.headers.get("Waited-Ms")));
    this.#validForMs = Number(response.headers.get("Valid-For-Ms"));
  }
}
