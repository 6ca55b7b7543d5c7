// The cab's three tones. They differ in pitch, rhythm and timbre, so that each is known without a look.

const TONES = {
  // Two soft rising notes, once.
  caution: { wave: "sine", notesHz: [660, 880], noteS: 0.22, gain: 0.5, restS: 3, repeats: false },
  // Fast, high and harsh, without a pause.
  brake: { wave: "square", notesHz: [1320, 990, 1320, 990], noteS: 0.12, gain: 0.5, restS: 0.5, repeats: true },
  // Three slow, low, falling notes, again and again.
  loss: { wave: "triangle", notesHz: [440, 350, 260], noteS: 0.35, gain: 0.7, restS: 10, repeats: true },
};
const FADE_S = 0.01; // a note that starts or ends at full height clicks

class Speaker {
  audio = new AudioContext(); // browsers keep it silent until the page has been touched
  #heard = null; // the tone that has been played for the present state
  #playedAtS = {};

  get isOn() {
    return this.audio.state === "running";
  }

  /** A tone sounds when its state begins, and repeats only if `mayRepeat`. Each tone has a pause in which it cannot repeat. */
  keepSounding(name, mayRepeat) {
    if (name !== this.#heard) this.#heard = null;
    if (!name || !this.isOn) return;
    const isDue = !this.#heard || (TONES[name].repeats && mayRepeat);
    if (isDue && this.audio.currentTime >= (this.#playedAtS[name] ?? -Infinity) + TONES[name].restS) {
      this.#play(TONES[name]);
      this.#playedAtS[name] = this.audio.currentTime;
      this.#heard = name;
    }
  }

  #play({ wave, notesHz, noteS, gain }) {
    notesHz.forEach((frequency, i) => {
      const startS = this.audio.currentTime + i * noteS;
      const note = new OscillatorNode(this.audio, { type: wave, frequency });
      const volume = new GainNode(this.audio, { gain: 0 });
      volume.gain.setTargetAtTime(gain, startS, FADE_S);
      volume.gain.setTargetAtTime(0, startS + 0.75 * noteS, FADE_S);
      note.connect(volume).connect(this.audio.destination);
      note.start(startS);
      note.stop(startS + noteS);
    });
  }
}
