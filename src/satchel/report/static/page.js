// Draws what `place` names, and keeps it up to date.

const POLL_MILLISECONDS = 1000;
const PATIENCE_SECONDS = 3;
const SUBAGENTS_IN_SIGHT = 4; // more are folded away

// What is on the page now.
const shown = { overview: null, conversation: null, charts: null, request: null, view: null, tab: "" };
let lastRefresh = 0; // only the latest refresh may draw
let beforeChartPick = "";

// Moves, and draws. Only a conversation that was not open starts from the top.
async function go(changes) {
  const before = place.conversation;
  moveTo(changes);
  await refresh({ withList: !("request" in changes || "tab" in changes) || "conversation" in changes });
  if (place.conversation !== before) scrollTo(0, 0);
}

const openConversation = (id) => go({ conversation: id, request: "" });
const pick = (index) => go({ request: String(index + 1) });

async function refresh({ withList, isPoll }) {
  const own = ++lastRefresh;
  // A button that is replaced while it is held down gets no click, so that is left to the next poll.
  const isLatest = () => own === lastRefresh && !(isPoll && document.querySelector("button:active"));
  // The request goes on, since a server that is only busy will answer it.
  const silence = setTimeout(() => isLatest() && showStatus(`for ${PATIENCE_SECONDS} seconds`), 1000 * PATIENCE_SECONDS);
  showControls();
  if (!place.conversation) showHits(openConversation);
  try {
    if (withList && !place.conversation) await loadOverview(isLatest);
    if (place.conversation) await loadConversation(isLatest);
    if (withList && place.conversation) await loadOverview(isLatest);
    if (isLatest()) showStatus("");
  } catch (error) {
    if (isLatest()) showStatus(error.message);
  }
  clearTimeout(silence);
}

function showStatus(problem) {
  const [text, className] = source.live ? ["● Live", "good"] : ["Replay", "quiet"];
  const status = problem ? { textContent: "● Not connected", className: "bad" } : { textContent: text, className };
  if (byId("status").textContent !== status.textContent) Object.assign(byId("status"), status);
  const failure = `The dashboard's server gave no answer (${problem}). Is \`satchel dashboard\` still running?`;
  byId("failure").hidden = !problem;
  byId("failure").textContent = problem && failure;
  if (problem && !viewIsOfPlace()) {
    shown.view = null;
    byId("view").ariaBusy = false;
    redraw(byId("view"), element("p", "bad", `This request could not be loaded. ${failure}`));
  }
}

function showControls() {
  for (const name of ["period", "order", "filter"]) {
    if (byId(name).value !== place[name]) byId(name).value = place[name];
  }
  byId("overview").hidden = Boolean(place.conversation);
  byId("conversation").hidden = shown.conversation?.name !== place.conversation;
  document.body.classList.toggle("in-conversation", Boolean(place.conversation));
  byId("everything").ariaPressed = !place.conversation;
  byId("latest").ariaPressed = source.live && !place.request;
  byId("tab-seen").ariaPressed = place.tab !== "hidden";
  byId("tab-hidden").ariaPressed = place.tab === "hidden";
}

async function loadOverview(isLatest) {
  const overview = await source.overview(place);
  const stamp = JSON.stringify([overview, place.conversation, place.filter, place.period]);
  if (!isLatest() || stamp === shown.overview) return;
  shown.overview = stamp;
  const period = source.live ? byId("period").selectedOptions[0].text : "";
  byId("list-period").textContent = period;
  redraw(byId("list"), ...listRows(overview, openConversation));
  redraw(byId("overview-account"), ...overviewOf(overview, period));
  byId("empty").hidden = Boolean(overview.words.headline);
}

async function loadConversation(isLatest) {
  const id = place.conversation;
  const isOpen = shown.conversation?.name === id;
  if (isOpen) showRequest();
  if (isOpen && viewIsOfPlace()) showTab(); // at once, or a row of the old tab could be opened and then lost
  const size = await source.size(id);
  if (!size) return isLatest() && leaveErased();
  if (!isOpen || size !== shown.conversation.receipts) {
    const conversation = await source.conversation(id);
    if (!isLatest()) return;
    showConversation(conversation);
    showRequest();
  }
  await loadView(isLatest);
}

// The overview takes its entry in the browser's history, or Back would lead here again and again.
function leaveErased() {
  reader.close();
  moveTo({ conversation: "", request: "" }, { amends: true });
  return refresh({ withList: true });
}

function showConversation(conversation) {
  const before = shown.conversation;
  const { name, timeline, priced, account } = (shown.conversation = conversation);
  byId("conversation").hidden = false;
  byId("title").textContent = nameOf(conversation);
  byId("subtitle").textContent = subtitleOf(conversation);
  redraw(byId("answer"), answer(account, "The whole conversation"));
  const subagents = conversation.parts.filter((part) => part.name !== name).length;
  byId("parent").hidden = !parentOf(name);
  byId("subagents").hidden = !subagents;
  byId("subagents-title").textContent = counted(subagents, "subagent");
  if (before?.name !== name) byId("subagents").open = subagents <= SUBAGENTS_IN_SIGHT;
  redraw(byId("parts"), ...partsOf(conversation, openConversation));
  redraw(byId("tiles"), ...tiles(conversation));
  redraw(byId("split"), ...split(account));
  const bill = conversation.parts.length > 1 ? "Running bill, with subagents" : "Running bill";
  const unit = conversation.plan_requests ? ", at list prices" : "";
  byId("bill-title").textContent = bill + (priced ? unit : ", in fresh input tokens");
  byId("count").textContent = `of ${whole(timeline.length)}`;
  byId("number").max = timeline.length;
  byId("request").hidden = byId("charts").hidden = !timeline.length;
  if (!timeline.length) return;
  const goesOn = before?.name === name && before.priced === priced && before.timeline.length > 1;
  if (goesOn) shown.charts.update(conversation);
  else drawCharts();
}

function drawCharts() {
  const pickInChart = (index) => {
    beforeChartPick = place.request;
    pick(index);
  };
  shown.charts?.destroy();
  shown.charts = new Charts(shown.conversation, pickInChart, () => go({ request: beforeChartPick }));
  shown.charts.choose(chosenIndex());
}

function chosenIndex() {
  const last = shown.conversation.timeline.length - 1;
  const number = Number.parseInt(place.request);
  return Number.isNaN(number) ? last : Math.max(0, Math.min(number - 1, last));
}

const viewIsOfPlace = () => shown.view?.id === place.conversation && shown.view.index === chosenIndex();

function showRequest() {
  const [{ timeline }, index] = [shown.conversation, chosenIndex()];
  if (!timeline.length) return;
  const cuts = {
    "previous-cut": timeline.findLastIndex((request, at) => request.cut && at < index),
    "next-cut": timeline.findIndex((request, at) => request.cut && at > index),
  };
  for (const [id, at] of Object.entries(cuts)) {
    // A button that is really disabled would lose the keyboard's focus.
    Object.assign(byId(id), { ariaDisabled: at < 0, onclick: () => at >= 0 && pick(at) });
  }
  if (shown.view) byId("view").ariaBusy = !viewIsOfPlace(); // which hides another request's text
  if (shown.request === timeline[index]) return;
  shown.request = timeline[index];
  if (document.activeElement !== byId("number")) byId("number").value = index + 1;
  redraw(byId("facts"), ...facts(timeline[index]));
  shown.charts.choose(index);
}

async function loadView(isLatest) {
  const [{ conversation }, index] = [shown, chosenIndex()];
  if (!conversation.timeline.length) return;
  if (!viewIsOfPlace()) {
    const pages = await source.pages(conversation.name, conversation.timeline[index]);
    if (!isLatest()) return;
    Object.assign(shown, { view: new View(conversation, index, pages), tab: "" });
  }
  showTab();
}

function showTab() {
  byId("view").ariaBusy = false;
  if (shown.tab !== place.tab) redraw(byId("view"), ...shown.view.rows(place.tab === "hidden"));
  shown.tab = place.tab;
}

// What is being read is not taken away, and Latest goes out to say so.
function stopFollowing() {
  if (place.request || shown.view?.id !== place.conversation) return;
  moveTo({ request: String(shown.view.index + 1) });
  showControls();
  showRequest();
}

async function arrive() {
  const position = history.state;
  place = placeInAddress();
  reader.close();
  await refresh({ withList: true });
  returnTo(position);
}

function search(event) {
  event.preventDefault();
  searched = null; // the same words may find more by now
  moveTo({ search: byId("search").value.trim() });
  showHits(openConversation);
}

// A refresh that the reader asked for is left to finish.
function poll() {
  const before = lastRefresh;
  setTimeout(async () => {
    if (lastRefresh === before) await refresh({ withList: true, isPoll: true });
    poll();
  }, POLL_MILLISECONDS);
}

byId("note").textContent = embedded.note;
byId("period").hidden = !source.live;
byId("searching").onsubmit = search;
byId("search").oninput = (event) => event.target.value || search(event); // an emptied field clears the hits
if (!source.live) byId("searching").remove();
redraw(byId("left-out"), ...(embedded.left_out ?? []).map((text) => element("p", "warn", text)));
byId("everything").onclick = () => openConversation("");
byId("parent").onclick = () => openConversation(parentOf(place.conversation));
for (const name of ["period", "order", "filter"]) {
  byId(name).oninput = (event) => go({ [name]: event.target.value });
}
byId("number").onchange = (event) => {
  moveTo({ request: String(Math.round(event.target.value)) });
  event.target.value = chosenIndex() + 1;
  pick(chosenIndex());
};
byId("number").onfocus = stopFollowing;
for (const name of ["focusin", "click"]) byId("view").addEventListener(name, stopFollowing);
byId("latest").onclick = () => go({ request: "" });
byId("tab-seen").onclick = () => go({ tab: "seen" });
byId("tab-hidden").onclick = () => go({ tab: "hidden" });
addEventListener("popstate", arrive);
new ResizeObserver(() => shown.charts?.resize()).observe(byId("charts"));
matchMedia("(prefers-color-scheme: dark)").onchange = () => shown.conversation?.timeline.length && drawCharts();
arrive().then(() => source.live && poll());
