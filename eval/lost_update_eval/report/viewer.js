// Text reaches the page only through textContent.
const PAGE = 100;
const FILTERS = ["policy", "tier", "outcome"];
const byId = (id) => document.getElementById(id);
const chunkSize = Number(byId("index").dataset.chunkSize);

async function unpack(id) {
  const bytes = Uint8Array.from(atob(byId(id).textContent), (char) => char.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function add(parent, tag, text, className = "") {
  const visible = text.replace(/[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g,
    (char) => "\\u" + char.charCodeAt(0).toString(16).padStart(4, "0"));
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: visible, className }));
}

function box(parent, who, text, className = "") {
  const element = add(parent, "div", "", className);
  add(element, "div", who, "who");
  add(element, "pre", text);
  return element;
}

async function open(episode, button) {
  document.querySelector("#list [aria-current]")?.removeAttribute("aria-current");
  button.setAttribute("aria-current", "true");
  const chunk = await unpack("chunk-" + Math.floor(episode.place / chunkSize));
  if (!button.isConnected || !button.hasAttribute("aria-current")) return;
  const [instruction, events, error] = chunk[episode.place % chunkSize];
  const view = byId("transcript");
  view.replaceChildren();
  box(view, "task", instruction);
  for (const [author, text, result, diff, clobber] of events) {
    const element = box(view, author, text, clobber ? author + " lost" : author);
    if (result) add(element, "pre", "→ " + result, "result");
    for (const line of diff) add(element, "pre", line, line[0] === "+" ? "added" : "removed");
    if (clobber) add(element, "div", clobber, "clobber");
  }
  box(view, "score", error ?? `reward ${episode.reward?.toFixed(2)}, ${episode.outcome}`);
}

function list(matches, start) {
  for (const episode of matches.slice(start, start + PAGE)) {
    const trial = episode.trial ? `, trial ${episode.trial}` : "";
    const button = add(byId("list"), "button", `${episode.policy}: ${episode.tier}, seed ${episode.seed}${trial}, ${episode.outcome}`);
    button.onclick = () => open(episode, button);
  }
  if (start + PAGE < matches.length) {
    const more = add(byId("list"), "button", "Show more", "more");
    more.onclick = () => {
      more.remove();
      list(matches, start + PAGE);
    };
  }
}

function filter() {
  const chosen = FILTERS.map((name) => [name, byId(name).value]).filter(([, value]) => value);
  const matches = episodes.filter((episode) => chosen.every(([name, value]) => episode[name] === value));
  byId("count").textContent = `${matches.length} of ${episodes.length} episodes`;
  byId("list").replaceChildren();
  byId("transcript").replaceChildren();
  list(matches, 0);
  byId("list").firstChild?.click();
}

const episodes = (await unpack("index")).map(
  ([policy, tier, outcome, seed, trial, reward], place) => ({ policy, tier, outcome, seed, trial, reward, place }));
for (const name of FILTERS) {
  add(byId(name), "option", "all").value = "";
  for (const value of new Set(episodes.map((episode) => episode[name]))) add(byId(name), "option", value).value = value;
  byId(name).onchange = filter;
}
filter();
