// Shows one window at a time and takes its category from the keyboard.
//
// The server sends the next few windows ahead, so the next one appears without waiting for it.
// Each answer names the window that was on screen, and stays in an outbox, which outlives the
// tab, until the server confirms it.

// A bouncing finger repeats its key, and a slipping one hits two at once. Either press comes
// sooner than anyone can judge a new window.
const SAME_KEY_MS = 250;
const OTHER_KEY_MS = 80;
const RESEND_MS = 3000;
const UNDO = "undo";
const ACTIONS = { 1: 1, 2: 2, 3: 3, Backspace: UNDO, u: UNDO, U: UNDO };

class Pad {
  constructor(root, queue) {
    this.part = (name) => root.querySelector(`.${name}`);
    this.queue = queue;
    this.outbox = JSON.parse(localStorage.getItem(queue) ?? "[]");
    this.pictures = new Map();
    this.last = { action: null, at: -Infinity };
    this.sentAt = -Infinity;

    document.activeElement?.blur(); // Or the study chooser would take the keys.
    const listening = new AbortController();
    const options = { signal: listening.signal };
    document.addEventListener("keydown", (event) => this.onKey(event), options);
    for (const button of root.querySelectorAll("button")) {
      const action = ACTIONS[button.value];
      button.addEventListener("click", (event) => this.press(action, event.timeStamp), options);
    }
    const timer = setInterval(() => this.resend(), 500);
    this.close = () => {
      listening.abort();
      clearInterval(timer);
    };
  }

  receive(data, setStateValue) {
    this.data = data;
    this.setStateValue = setStateValue;
    this.keep(this.outbox.filter((answer) => !data.received.includes(answer.id)));
    this.pictures = new Map(
      data.cards.map(({ token, picture }) => [
        token,
        this.pictures.get(token) ??
          Object.assign(new Image(), { src: picture, alt: "Window to grade", decoding: "sync" }),
      ]),
    );
    this.draw();
  }

  onKey(event) {
    const typing = event.composedPath()[0].matches?.("input, textarea");
    const modified = event.ctrlKey || event.metaKey || event.altKey;
    if (!(event.key in ACTIONS) || typing || modified) return;
    event.preventDefault();
    if (!event.repeat) this.press(ACTIONS[event.key], event.timeStamp);
  }

  press(action, at) {
    const tooSoon = at - this.last.at < (action === this.last.action ? SAME_KEY_MS : OTHER_KEY_MS);
    const card = action === UNDO ? this.answered.at(-1) : this.shown;
    if (!card) return;
    this.part("notice").textContent = tooSoon ? "Double press ignored" : "";
    if (tooSoon) return;
    const category = action === UNDO ? null : action;
    const id = crypto.getRandomValues(new BigUint64Array(1))[0].toString(16);
    this.keep([...this.outbox, { id, token: card.token, category }]);
    this.shown = card;
    this.draw();
    this.last = { action, at: performance.now() };
    this.send();
  }

  keep(outbox) {
    this.outbox = outbox;
    if (outbox.length) localStorage.setItem(this.queue, JSON.stringify(outbox));
    else localStorage.removeItem(this.queue);
  }

  send() {
    this.sentAt = performance.now();
    // The time makes each sending a change, which is what wakes the server.
    this.setStateValue("outbox", { answers: this.outbox, at: this.sentAt });
  }

  resend() {
    if (this.outbox.length && performance.now() - this.sentAt > RESEND_MS) this.send();
  }

  draw() {
    // The server's cards, as they will be once it has the outbox.
    const cards = new Map(this.data.cards.map((card) => [card.token, card]));
    let answered = this.data.cards.filter((card) => card.category !== null);
    let done = this.data.done - answered.length;
    for (const { token, category } of this.outbox.filter(({ token }) => cards.has(token))) {
      const card = { ...cards.get(token), category };
      cards.set(token, card);
      answered = answered.filter((other) => other.token !== token);
      if (category !== null) answered.push(card);
    }
    done += answered.length;
    this.answered = answered;

    const waiting = [...cards.values()].filter((card) => card.category === null);
    const before = this.shown?.token;
    this.shown = waiting.find((card) => card.token === before) ?? waiting[0];
    if (this.shown?.token !== before) this.last.at = performance.now();

    const { total } = this.data;
    const picture = this.pictures.get(this.shown?.token);
    const frame = this.part("frame");
    if (!picture) frame.textContent = done < total ? "Waiting for the server…" : this.data.finished;
    else if (frame.firstChild !== picture) frame.replaceChildren(picture);
    this.part("count").textContent = `${done} of ${total} done`;
    this.part("saving").textContent = this.outbox.length ? "Saving…" : "All saved";
    Object.assign(this.part("progress"), { max: total || 1, value: done });
    for (const button of this.part("choices").children) {
      button.disabled = !this.shown;
      button.querySelector(".votes").textContent = this.shown?.votes[button.value] ?? "";
    }
    const undo = this.part("undo");
    undo.disabled = !answered.length;
    undo.querySelector("span").textContent = answered.length
      ? `Undo the last grade (${answered.at(-1).category})`
      : "Undo";
  }
}

const pads = new WeakMap();

function render({ parentElement, data, setStateValue }) {
  if (pads.get(parentElement)?.queue !== data.queue) {
    pads.get(parentElement)?.close();
    pads.set(parentElement, new Pad(parentElement, data.queue));
  }
  const pad = pads.get(parentElement);
  pad.receive(data, setStateValue);
  return () => {
    pad.close();
    pads.delete(parentElement);
  };
}
