// Keeps a log's box within the window, and follows a live log. It needs pages.js.
"use strict";

// A followed log keeps keptLines on the page. It holds up to twice that while the reader is further up.
const keptLines = 10000;
// In pixels. A box that would be lower than this takes the window, and the page scrolls to it.
const leastRoom = 240;
// In milliseconds. The server gives a sign of life every ten seconds.
const stalledAfter = 25000;
const pollEvery = 3000;
// Over HTTP/1 a browser opens six connections to a host. Only so many tabs hold one, and the rest poll.
const mostStreams = 3;

const mayGoOn = (state) => state === "running" || state === "lost";

// A Box shows lines. While the reader is at its end, it stays there.
class Box {
  constructor(lines) {
    this.lines = lines;
    const marked = lines.querySelector(".marked") ?? document.getElementById(location.hash.match(/^#(L\d+)$/)?.[1]);
    this.pinned = !marked && "atEnd" in lines.dataset;
    this.fit();
    if (marked) lines.scrollTop = marked.offsetTop - lines.clientHeight / 2;
    if (marked || this.pinned) this.reveal();

    lines.addEventListener("scroll", () => this.noteScroll());
    lines.addEventListener("click", (event) => this.markLine(event));
    $("#switch")?.addEventListener("click", (event) => this.keepPlace(event.target));
    addEventListener("resize", () => {
      // A phone's address bar comes and goes as one scrolls, and changes neither of these.
      if (this.window !== sizeOf(document.documentElement)) this.refit();
    });
  }

  fit() {
    const { lines } = this;
    const { top, bottom } = lines.getBoundingClientRect();
    const height = document.documentElement.clientHeight;
    const below = lines.parentElement.getBoundingClientRect().bottom - bottom + 12;
    const room = height - top - scrollY - below;
    lines.style.setProperty("--room", (room >= leastRoom ? room : 0.75 * height) + "px");
    this.window = sizeOf(document.documentElement);
    this.settle();
  }

  // refit is for when what surrounds the box has changed.
  refit() {
    this.fit();
    if (this.pinned && this.lines.getBoundingClientRect().top > 0) this.reveal();
  }

  reveal() {
    this.lines.scrollIntoView({ block: "nearest" });
  }

  settle() {
    this.size = sizeOf(this.lines);
    if (this.pinned) this.lines.scrollTop = this.lines.scrollHeight;
  }

  // A box that changes its size scrolls too, which says nothing of what the reader wants.
  noteScroll() {
    const { lines } = this;
    if (this.size === sizeOf(lines)) this.pinned = lines.scrollHeight - lines.scrollTop - lines.clientHeight < 8;
    else this.settle();
  }

  markLine(event) {
    const link = event.target.closest("a");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey || location.search.includes("raw=true")) return;
    event.preventDefault();
    history.replaceState(null, "", link.href);
    this.lines.classList.add("clicked");
    $(".marked")?.classList.remove("marked");
    link.parentElement.classList.add("marked");
  }

  // keepPlace points the link between the raw and the masked text at what is on the screen.
  keepPlace(link) {
    const { scrollTop, clientHeight } = this.lines;
    const shown = [...this.lines.querySelectorAll(":scope > div")]
      .filter((line) => line.offsetTop + line.offsetHeight > scrollTop && line.offsetTop < scrollTop + clientHeight);
    const marked = shown.find((line) => line.classList.contains("marked"));
    const url = new URL(link.href);
    for (const name of ["line", "from", "until", "end"]) url.searchParams.delete(name);
    if (!marked && this.pinned && !$("#later")) url.searchParams.set("end", "true");
    else if (!marked && scrollTop === 0 && shown.length) url.searchParams.set("from", shown[0].id.slice(1));
    else if (shown.length) url.searchParams.set("line", (marked ?? shown[shown.length >> 1]).id.slice(1));
    link.href = url;
  }

  // append reports whether there is room for more.
  append(batch) {
    const { lines } = this;
    this.noteScroll();
    for (const { Number: number, Spans: spans, Cut: cut } of batch) {
      const text = element("code", {}, ...(spans ?? []).map((span) => element("span", { className: span.Class }, span.Text)));
      if (cut) text.append(element("span", { className: "cut" }, ` … ${cut} more bytes; download the file to see them`));
      const link = element("a", { href: `${lines.dataset.link}${number}#L${number}`, tabIndex: -1 }, number);
      document.getElementById("L" + number)?.remove(); // it was not whole yet
      $("#end").before(element("div", { id: "L" + number }, link, text));
    }
    lines.querySelector(":scope > p")?.remove();
    if (!this.pinned) return lines.childElementCount < 2 * keptLines;
    this.dropOldest();
    this.settle();
    return true;
  }

  dropOldest() {
    const dropped = [...this.lines.querySelectorAll(":scope > div")].slice(0, -keptLines);
    if (!dropped.length) return;
    for (const line of dropped) line.remove();
    const url = new URL($("#earlier [rel=prev]").href);
    url.searchParams.delete("from");
    url.searchParams.set("until", dropped.at(-1).id.slice(1));
    url.hash = dropped.at(-1).id;
    $("#earlier [rel=prev]").href = url;
    $("#earlier").hidden = false;
    this.fit();
  }
}

const sizeOf = ({ clientWidth, clientHeight }) => `${clientWidth}x${clientHeight}`;

// refreshRun brings all but the log up to date. page names the attempt, which the browser's address may not.
function refreshRun(page) {
  return refresh(page, ["#run-head", "#tabs", "#run-facts"], AbortSignal.timeout(stalledAfter)).catch(() => false);
}

// A Follower adds to a box until the attempt has ended. One that is lost may come back.
class Follower {
  constructor(box) {
    this.box = box;
    this.next = Number(box.lines.dataset.next);
    this.seen = "";
    // newerTabs have asked for a stream since this one did.
    this.newerTabs = new Set();
    this.id = Math.random();
    this.fewConnections = performance.getEntriesByType("navigation")[0]?.nextHopProtocol.startsWith("http/1") ?? true;

    otherTabs.addEventListener("message", ({ data }) => {
      if (data.signedOut) this.stop("You have signed out.");
      if (data.streams) this.makeRoomFor(data.streams);
    });
    addEventListener("focus", () => this.claimStream());
    this.claimStream();
    this.run();
  }

  get streams() {
    return !this.fewConnections || this.newerTabs.size < mostStreams;
  }

  claimStream() {
    this.newerTabs.clear();
    otherTabs.postMessage({ streams: this.id });
  }

  makeRoomFor(tab) {
    const streamed = this.streams;
    this.newerTabs.add(tab);
    if (streamed && !this.streams) this.request.abort();
  }

  say(text) {
    if (!this.stopped && $("#following").textContent !== text) $("#following").textContent = text;
  }

  stop(why) {
    this.say(why);
    this.stopped = true;
    this.request.abort();
  }

  async run() {
    for (let pause = 500; !this.stopped; ) {
      this.heard = false;
      const streamed = this.streams && $("#run-head").dataset.state === "running";
      const whole = await this.ask().catch(() => false); // any replica can take over
      pause = this.heard ? 500 : Math.min(2 * pause, 5000);
      if (!whole) this.say("Reconnecting…");
      await sleep(whole && !streamed ? pollEvery : pause);
    }
  }

  // ask reads one answer, and reports whether it was whole.
  async ask() {
    const request = (this.request = new AbortController());
    const watch = () => setTimeout(() => request.abort(), stalledAfter);
    const url = new URL(this.box.lines.dataset.follow, location);
    for (const [name, value] of Object.entries({ from: this.next, seen: this.seen, wait: this.streams })) url.searchParams.set(name, value);
    let watchdog = watch();
    try {
      const answer = await fetch(url, { signal: request.signal });
      if (answer.status === 401 && answer.headers.has("Refresh")) location.reload(); // through the provider, and back
      const refusal = {
        401: "Your session has ended. Reload to sign in again.",
        403: "You may no longer read this log. Reload to see why.",
        404: "This log is gone. Reload to see why.",
      }[answer.status];
      if (refusal) this.stop(refusal);
      if (!answer.ok) return false;
      for await (const event of events(answer.body)) {
        clearTimeout(watchdog);
        await this.take(event);
        if (event.Seen) return true;
        watchdog = watch();
      }
      return false;
    } finally {
      clearTimeout(watchdog);
    }
  }

  async take({ State: state, Lines: lines, Seen: seen }) {
    this.heard = true;
    if (state) await this.showState(state);
    if (lines && !this.stopped) {
      const last = lines.at(-1);
      this.next = last.Open ? last.Number : last.Number + 1;
      if (!this.box.append(lines)) this.stop("Paused, since much has been printed. Reload to go on.");
    }
    if (!seen) return;
    this.seen = seen;
    if (mayGoOn(this.state)) return;
    const shown = $("#run-head").dataset.state === this.state;
    this.stop(shown ? "No more is being printed." : "No more is being printed. Reload to see how it ended.");
    this.box.refit();
  }

  async showState(state) {
    this.state = state;
    if (state === "running") this.say(this.streams ? "Following live" : "Following every few seconds");
    if (state === "lost") this.say("Waiting for the runner to come back");
    if (state === $("#run-head").dataset.state) return;
    await refreshRun(this.box.lines.dataset.page);
    this.box.refit();
  }
}

// events yields the JSON value on each line of a stream.
async function* events(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  try {
    for (let rest = ""; ; ) {
      const { value, done } = await reader.read();
      if (done) return;
      const lines = (rest + value).split("\n");
      rest = lines.pop();
      yield* lines.map((line) => JSON.parse(line));
    }
  } finally {
    reader.cancel().catch(() => {});
  }
}

// awaitEnd is for a log that cannot be shown yet. It may be once the attempt has ended.
async function awaitEnd(page) {
  do await sleep(pollEvery);
  while (!(await refreshRun(page)) || mayGoOn($("#run-head").dataset.state));
  location.replace(page);
}

if ($("#lines")) {
  const box = new Box($("#lines"));
  if (box.lines.dataset.follow) new Follower(box);
  otherTabs.addEventListener("message", ({ data }) => {
    if (data.signedOut) box.lines.replaceChildren(element("p", { className: "dim" }, "You have signed out in another tab."));
  });
}
if ($("[data-await]")) awaitEnd($("[data-await]").dataset.await);
