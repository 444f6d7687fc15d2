// Text reaches the page only through textContent. The URL's fragment holds the filters and the open episode.
const PAGE = 100;
const CONTROLS = ["setting", "policy", "task", "outcome", "cause", "seed", "beside"];
const SEEDS_IN_A_SPLIT = 1e8;
const byId = (id) => document.getElementById(id);

async function unpack(id) {
  const bytes = Uint8Array.from(atob(byId(id).textContent), (char) => char.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const index = await unpack("index");
const episodes = index.episodes.map(([setting, policy, task, seed, trial, outcome, reward, lost, script, cause], place) => {
  const game = [setting, task, seed, trial].join("/");
  return { setting, policy, task, seed, trial, outcome, reward, lost, script, cause, place, game, key: `${game}/${policy}` };
});
const byKey = new Map(episodes.map((episode) => [episode.key, episode]));
let matches = [];
let listed = 0;
let open;

function add(parent, tag, text = "", className = "") {
  const visible = text.replace(/[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g,
    (char) => "\\u" + char.charCodeAt(0).toString(16).padStart(4, "0"));
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: visible, className }));
}

function addProse(parent, text, className) {
  const paragraph = add(parent, "p", "", className);
  text.split("`").forEach((part, place) => add(paragraph, place % 2 ? "code" : "span", part));
}

function addFields(parent, fields) {
  const row = add(parent, "div", "", "fields");
  for (const [name, text] of fields) {
    const isDocument = text.includes("\n");
    const field = add(row, "div", "", isDocument ? "document" : "");
    if (name) add(field, "b", name + ": ");
    add(field, isDocument ? "pre" : "span", text);
  }
}

function addEvent(parent, { author, text, diff, harm, arguments: given, result, marked, mistake, expert }) {
  const box = add(parent, "div", "", `event ${author}${harm ? " harmful" : ""}${marked ? " marked" : ""}`);
  if (marked) box.tabIndex = -1;
  add(box, "div", author === "rival" ? "rival" : given ? "agent calls" : "agent says", "who");
  add(box, "pre", text);
  for (const note of [mistake, harm].filter(Boolean)) add(box, "p", note, note === harm ? "harm" : "mistake");
  if (given) addFields(box, given);
  if (result?.length) {
    add(box, "div", "result", "who");
    addFields(box, result);
  }
  for (const line of diff) add(box, "pre", line, line[0] === "+" ? "added" : "removed");
  if (!expert) return;
  const right = add(box, "div", "", "expert");
  add(right, "div", expert[0] ? "the expert would call" : "the expert would answer in words", "who");
  add(right, "pre", expert[0]);
  addFields(right, expert[1]);
}

function addTranscript(parent, episode, { script, events, ending }) {
  const column = add(parent, "div", "", "transcript");
  add(column, "h3", episode.policy);
  if (script) addProse(column, `A script. ${script}.`, "note");
  const style = episode.outcome === "success" ? "ending" : "ending failed";
  add(column, "p", `Reward ${episode.reward}, ${episode.outcome}. ${index.outcomes[episode.outcome]}.`, style);
  if (ending) addProse(column, ending, style);
  for (const event of events) addEvent(column, event);
}

const named = ({ task, seed, trial }) => `${task}, seed ${seed}${trial ? `, trial ${trial}` : ""}`;

async function showOpen() {
  const [episode, beside] = [open, byId("beside").value];
  if (!episode) return ["about", "transcripts"].forEach((id) => byId(id).replaceChildren());
  const other = beside && beside !== episode.policy ? byKey.get(`${episode.game}/${beside}`) : null;
  const shown = other ? [episode, other] : [episode];
  const transcripts = await Promise.all(shown.map(async ({ place }) =>
    (await unpack("chunk-" + Math.floor(place / index.chunkSize)))[place % index.chunkSize]));
  if (episode !== open || beside !== byId("beside").value) return;

  const [about, view, task] = [byId("about"), byId("transcripts"), index.tasks[episode.task]];
  about.replaceChildren();
  view.replaceChildren();
  add(about, "h3", named(episode));
  add(about, "p", index.settings[episode.setting - 1][1] + ".", "note");
  const parts = [["", task.summary], ["Right play: ", task.right_play], ["Check: ", task.check]];
  addProse(about, parts.filter(([, text]) => text).map(([lead, text]) => `${lead}${text}.`).join(" "), "note");
  const instruction = add(about, "div", "", "event");
  add(instruction, "div", "instruction", "who");
  add(instruction, "pre", transcripts[0].instruction);
  shown.forEach((each, place) => addTranscript(view, each, transcripts[place]));
  if (other === undefined) add(view, "p", `${beside} did not play this episode.`);
}

function listUpTo(count) {
  const list = byId("list");
  list.querySelector(".more")?.remove();
  for (; listed < Math.min(count, matches.length); listed++) {
    const episode = matches[listed];
    const button = add(list, "button", named(episode));
    add(button, "span", episode.policy, "note");
    add(button, "span", index.causes[episode.cause] ?? episode.outcome, episode.outcome === "success" ? "note" : "note failed");
    button.onclick = () => select(episode);
  }
  if (listed < matches.length) add(list, "button", "Show more", "more").onclick = () => listUpTo(listed + PAGE);
}

function markOpen() {
  const [list, place] = [byId("list"), matches.indexOf(open)];
  const hadFocus = list.contains(document.activeElement);
  list.querySelector("[aria-current]")?.removeAttribute("aria-current");
  if (place < 0) return;
  if (place >= listed) listUpTo(place + PAGE);
  const button = list.children[place];
  button.setAttribute("aria-current", "true");
  if (hadFocus) button.focus({ preventScroll: true });
  const lowest = button.offsetTop + button.offsetHeight - list.clientHeight;
  list.scrollTop = Math.min(button.offsetTop, Math.max(list.scrollTop, lowest));
}

function filter() {
  const [setting, policy, task, outcome, cause, seed] = CONTROLS.map((name) => byId(name).value.trim());
  const fits = { "": () => true, failed: (each) => each.outcome !== "success", lost: (each) => each.lost };
  matches = episodes.filter((each) =>
    (!setting || each.setting === Number(setting)) && (!policy || each.policy.trim() === policy) &&
    (!task || [each.task, index.tasks[each.task].group].includes(task)) && (!cause || each.cause === cause) &&
    (fits[outcome]?.(each) ?? each.outcome === outcome) &&
    (!seed || [each.seed, each.seed % SEEDS_IN_A_SPLIT].includes(Number(seed))));
  byId("count").textContent = `${matches.length} of ${episodes.length} episodes.`;
  byId("list").replaceChildren();
  listed = 0;
  listUpTo(PAGE);
}

function writeUrl() {
  const state = [...CONTROLS.map((name) => [name, byId(name).value]), ["episode", open?.key]];
  history.replaceState(null, "", "#" + new URLSearchParams(state.filter(([, value]) => value)));
}

const firstMatch = () => matches.find((each) => !each.script) ?? matches[0];

function show(episode, notice = episode ? "" : "This report holds no episode that fits these filters.") {
  open = episode;
  Object.assign(byId("notice"), { textContent: notice, hidden: !notice });
  markOpen();
  return showOpen();
}

function select(episode) {
  show(episode);
  writeUrl();
}

async function readUrl() {
  const hasState = location.hash.includes("=");
  if (open && !hasState) return;
  const state = new URLSearchParams(location.hash.slice(1));
  const lacking = CONTROLS.filter((name) => {
    byId(name).value = state.get(name) ?? "";
    return byId(name).selectedIndex < 0;
  });
  filter();
  const wanted = state.get("episode");
  if (lacking.length || (wanted && !byKey.has(wanted))) {
    for (const name of lacking) byId(name).value = "";
    await show(undefined, "This report does not hold the episode that the link names. Pick another from the list.");
  } else {
    await show(byKey.get(wanted) ?? firstMatch());
  }
  if (!hasState) return;
  byId("episodes").scrollIntoView();
  const marked = document.querySelector(".marked");
  if (marked?.getBoundingClientRect().bottom > innerHeight) marked.scrollIntoView();
  (marked ?? document.querySelector("#list [aria-current]") ?? byId("policy")).focus({ preventScroll: true });
}

// A link of the contents must leave the URL as it is, and one to episodes must work when the URL is its own already.
function onClick(event) {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.hash.includes("=")) {
    history.pushState(null, "", link.hash);
    return readUrl();
  }
  const target = Object.assign(byId(link.hash.slice(1)), { tabIndex: -1 });
  target.scrollIntoView();
  target.focus({ preventScroll: true });
}

function onKey(event) {
  if (event.altKey || event.ctrlKey || event.metaKey || event.shiftKey || event.target.matches("input, select")) return;
  const inList = byId("list").contains(event.target) ? { ArrowUp: -1, ArrowDown: 1 } : {};
  const move = { ArrowLeft: -1, ArrowRight: 1, ...inList }[event.key];
  const { top, bottom } = byId("viewer").getBoundingClientRect();
  if (!move || top > innerHeight || bottom < 0) return;
  event.preventDefault();
  const next = matches[Math.max(0, matches.indexOf(open) + move)];
  if (next) select(next);
}

const pairs = (values) => [...new Set(values)].map((value) => [value, value]);
const seen = (name) => pairs(episodes.map((episode) => episode[name]));
const choices = {
  setting: [["", "all"], ...index.settings.map(([name], place) => [place + 1, name])],
  policy: [["", "all"], ...seen("policy")],
  task: [["", "all"], ...pairs(Object.entries(index.tasks).flatMap(([task, { group }]) => [group, task]))],
  cause: [["", "all"], ...seen("cause").filter(([cause]) => cause).map(([cause]) => [cause, index.causes[cause]])],
  outcome: [["", "all"], ["failed", "any failure"], ["lost", "any lost update"], ...seen("outcome")],
  beside: [["", "no other policy"], ...seen("policy")],
};
for (const name of CONTROLS) {
  for (const [value, text] of choices[name] ?? []) add(byId(name), "option", text).value = value;
  byId(name).oninput = () => {
    filter();
    select(matches.includes(open) ? open : firstMatch());
  };
}
addEventListener("hashchange", readUrl);
addEventListener("click", onClick);
addEventListener("keydown", onKey);
readUrl();
