// The list of conversations, the figures of the open one, and following a live run.

const POLL_MILLISECONDS = 1000;
const LISTED_AT_MOST = 200;

const state = {
  list: [],
  wanted: new URLSearchParams(location.hash.slice(1)).get("conversation"),
  conversation: null,
  charts: null,
  index: 0,
  follows: true, // the chosen request moves on with a live run
  onlyHidden: false,
  view: null,
};

function setStatus(text, className) {
  Object.assign(byId("status"), { textContent: text, className });
}

function showFailure(error) {
  setStatus("● Not connected", "bad");
  byId("status").title = error.message;
}

function saving(figures) {
  const unit = figures.saved_share.dollars === null ? "tokens" : "dollars";
  const share = figures.saved_share[unit] ?? 0;
  const gain = figures.estimated.includes("with") ? "to save" : "saved";
  const [word, className] = share < 0 ? ["loss", "bad"] : [gain, "good"];
  return { unit, className, text: `~${percent(Math.abs(share))} ${word}` };
}

// Each subagent comes under its parent.
function inFamilies(list) {
  const families = new Map();
  for (const found of list) {
    const [parent] = found.id.split("/");
    if (!families.has(parent)) families.set(parent, []);
    families.get(parent)[found.id === parent ? "unshift" : "push"](found);
  }
  return [...families.values()].flat();
}

function showList() {
  const words = byId("filter").value.toLowerCase();
  const matches = inFamilies(state.list).filter((found) =>
    `${found.id} ${found.project} ${found.model}`.toLowerCase().includes(words),
  );
  const rows = matches.slice(0, LISTED_AT_MOST).map((found) => {
    const [, agent] = found.id.split("/");
    const { text, className } = saving(found.figures);
    const { requests, observed } = found.figures;
    const row = button(
      () => openConversation(found.id).catch(showFailure),
      element("b", "", agent ? `↳ ${agent}` : found.id),
      element("span", className, text),
      element("span", "quiet", found.project),
      element("span", "quiet", counted(requests + (observed?.requests ?? 0), "request")),
    );
    row.title = `${found.id}\n${found.project}\n${moment(found.last)}`;
    row.classList.toggle("subagent", Boolean(agent));
    row.ariaPressed = found.id === state.wanted;
    return row;
  });
  if (matches.length > rows.length) rows.push(element("p", "quiet", "For more, use the filter."));
  byId("list").replaceChildren(...rows);
}

function tiles(figures) {
  const side = (name, unit, format) =>
    (figures.estimated.includes(name) ? "~" : "") + format(figures[name][unit]);
  const tile = (label, value, remark, className) =>
    element(
      "div",
      "tile",
      element("span", "quiet", label),
      element("b", className, value),
      element("span", "quiet", remark),
    );
  const compared = (label, unit, format) =>
    tile(label, side("with", unit, format), `${side("without", unit, format)} without Satchel`);
  const warn = (name) => (figures.warnings.includes(name) ? "warn" : "");
  const { unit, text, className } = saving(figures);
  const [bill, tokens] = [["dollars", money], ["tokens", short]];
  const [, format] = unit === "dollars" ? bill : tokens;
  const sides = `${side("with", unit, format)} against ${side("without", unit, format)}`;
  return [
    tile(unit === "dollars" ? "Bill, net" : "Tokens (no price)", text, sides, className),
    compared("Input tokens", ...tokens),
    compared("Peak context", "peak", short),
    tile(
      "Cuts",
      (figures.estimated.includes("with") ? "~" : "") + whole(figures.cuts),
      `${figures.cuts_per_hour.toFixed(1)} an hour, ${counted(figures.look_ups, "look-up")}`,
      warn("cuts_per_hour"),
    ),
    tile(
      "Cache hits",
      percent(figures.cache_hit_rate ?? 0),
      figures.estimated.includes("with") ? "without Satchel" : "of the input sent",
      warn("cache_hit_rate"),
    ),
  ];
}

function drawCharts() {
  state.charts?.destroy();
  state.charts = new Charts(state.conversation, pick);
  state.charts.choose(state.index);
}

async function openConversation(id) {
  state.wanted = id;
  showList();
  const conversation = await source.conversation(id);
  if (state.wanted !== id) return;
  const before = state.conversation;
  const { figures, requests, project, model, priced } = (state.conversation = conversation);
  history.replaceState(null, "", `#${new URLSearchParams({ conversation: id })}`);
  byId("conversation").hidden = false;
  byId("title").textContent = id;
  byId("subtitle").textContent = [
    project,
    model,
    counted(figures.requests, "request"),
    figures.observed && `${whole(figures.observed.requests)} more only observed`,
    counted(figures.turns, "turn"),
    figures.slope !== null && `slope ${whole(figures.slope)} tokens a request, as sent`,
    figures.first_token_seconds && `first token in ${figures.first_token_seconds.median.toFixed(1)} s`,
    priced && figures.unpriced_requests && `${whole(figures.unpriced_requests)} with no price`,
  ]
    .filter(Boolean)
    .join(" · ");
  byId("tiles").replaceChildren(...tiles(figures));
  byId("bill-title").textContent = priced ? "Running bill" : "Running bill, in fresh input tokens";
  byId("count").textContent = `of ${whole(requests.length)}`;
  byId("number").max = requests.length;
  byId("request").hidden = byId("charts").hidden = !requests.length;
  if (!requests.length) return;
  const same = before?.id === id;
  if (same && before.priced === priced && before.requests.length > 1) state.charts.update(conversation);
  else drawCharts();
  // A row that is open is being read, and is not taken away.
  const reading = byId("view").querySelector("details[open]");
  if (!same || (state.follows && !reading)) await choose(requests.length - 1, true);
  else showSteps();
}

function pick(index) {
  choose(index, false).catch(showFailure);
}

async function choose(wanted, follows) {
  const { conversation } = state;
  const index = Math.max(0, Math.min(wanted, conversation.requests.length - 1));
  const request = conversation.requests[index];
  Object.assign(state, { index, follows });
  byId("number").value = index + 1;
  byId("facts").replaceChildren(...facts(request));
  showSteps();
  const pages = await source.pages(conversation.id, request);
  if (state.conversation?.id !== conversation.id || state.index !== index) return;
  state.view = new View(conversation, index, pages);
  showView(state.onlyHidden);
}

function showSteps() {
  const { requests } = state.conversation;
  const cuts = {
    "previous-cut": requests.findLastIndex((request, at) => request.cut && at < state.index),
    "next-cut": requests.findIndex((request, at) => request.cut && at > state.index),
  };
  for (const [id, at] of Object.entries(cuts)) {
    Object.assign(byId(id), { disabled: at < 0, onclick: () => pick(at) });
  }
  byId("latest").ariaPressed = source.live && state.follows;
  state.charts.choose(state.index);
}

function showView(onlyHidden) {
  state.onlyHidden = onlyHidden;
  byId("tab-seen").ariaPressed = !onlyHidden;
  byId("tab-hidden").ariaPressed = onlyHidden;
  byId("view").replaceChildren(...(state.view?.rows(onlyHidden) ?? []));
}

async function refresh() {
  const list = await source.conversations(byId("filter").value, state.wanted ?? "");
  const stamp = (conversations) => JSON.stringify(conversations.map((c) => [c.id, c.receipts]));
  const changed = stamp(list) !== stamp(state.list);
  state.list = list;
  if (changed) showList();
  byId("empty").hidden = list.length > 0 || byId("filter").value !== "";
  const open = list.find((found) => found.id === state.wanted) ?? inFamilies(list)[0];
  const shown = state.conversation;
  if (!open) byId("conversation").hidden = true;
  else if (open.id !== shown?.id || open.receipts !== shown.receipts) await openConversation(open.id);
  setStatus(source.live ? "● Live" : "Replay", source.live ? "good" : "quiet");
}

async function poll() {
  await refresh().catch(showFailure);
  if (source.live) setTimeout(poll, POLL_MILLISECONDS);
}

byId("note").textContent = embedded.note;
byId("filter").oninput = showList;
byId("number").onchange = (event) => pick(Math.round(event.target.value) - 1);
byId("number").onfocus = () => (state.follows = false);
byId("latest").onclick = () => choose(Infinity, true).catch(showFailure);
byId("tab-seen").onclick = () => showView(false);
byId("tab-hidden").onclick = () => showView(true);
byId("close").onclick = () => byId("original").close();
new ResizeObserver(() => state.charts?.resize()).observe(byId("charts"));
matchMedia("(prefers-color-scheme: dark)").onchange = () => state.charts && drawCharts();
poll();
