// One request: its facts, what the model saw, what was hidden and why, and the originals.

const ROLES = {
  typed: "User",
  said: "Assistant",
  tool: "Tool",
  satchel: "Satchel",
  other_reply: "Reply",
  other_input: "Input",
};
const ARCHIVE_FILE = /\b([0-9a-f]{16}\.txt)/;
const ROWS_AT_ONCE = 200;

function facts(request) {
  const [managed, unmanaged] = request.observed ? ["~", ""] : ["", "~"];
  const wait = request.first_token_seconds;
  const arrivals = request.arrivals.map(([tool, tokens, shown]) =>
    shown < tokens ? `${tool} +${short(tokens)}, shown as ${short(shown)}` : `${tool} +${short(shown)}`,
  );
  const texts = [
    moment(request.time),
    `${managed}${whole(request.tokens)} tokens, ${unmanaged}${whole(request.unmanaged_tokens)} without`,
    `${percent(request.cache_hits)} from the cache${request.observed ? " without" : ""}`,
    request.output && `${whole(request.output)} out`,
    wait !== null && `first token in ${wait.toFixed(1)} s`,
    request.user_spoke && "the user spoke",
    request.look_up && "a look-up of what was hidden",
    request.side && "the client's own request",
    ...arrivals,
  ];
  return [
    ...(request.cut ? [element("span", "cut", `Cut, because ${request.cut}`)] : []),
    ...texts.filter(Boolean).map((text) => element("span", "", text)),
  ];
}

// A page holds what was added to its parent. `whole` is false if the oldest ones have been freed.
function entriesOf(pages, id) {
  const chain = new Set();
  for (; pages[id] && !chain.has(pages[id]); id = pages[id].parent) chain.add(pages[id]);
  return { entries: [...chain].reverse().flatMap((page) => page.entries), whole: !id };
}

const isHidden = (entry) => Boolean(entry.why || entry.original);

class View {
  constructor(conversation, index, pages) {
    const request = conversation.requests[index];
    const [head, body] = [request.head, request.page].map((id) => entriesOf(pages, id));
    this.id = conversation.id;
    this.observed = request.observed;
    this.kept = Boolean(pages[request.page]);
    this.whole = head.whole && body.whole;
    this.head = head.entries;
    this.body = body.entries;
    const cut = conversation.requests.findLastIndex((r, at) => at <= index && r.cut);
    const reason = conversation.requests[cut]?.cut;
    this.atCut = reason ? `by the cut at request ${cut + 1}, made because ${reason}` : "by a cut";
  }

  rows(onlyHidden) {
    if (!this.kept) return [element("p", "quiet", source.noView)];
    const remarks = [
      this.observed && "The request went unmanaged; this is what the model would have seen.",
      !this.whole && "The start of this view is no longer kept.",
      onlyHidden && !this.body.some(isHidden) && "Nothing was hidden from this request.",
    ].filter(Boolean);
    return [
      ...remarks.map((text) => element("p", "quiet", text)),
      ...(onlyHidden ? [] : this.headRows()),
      ...this.newest(onlyHidden ? this.body.filter(isHidden) : this.body),
    ];
  }

  headRows() {
    const tools = this.head.filter((entry) => entry.role === "tool");
    const names = tools.map((tool) => tool.name).join(", ");
    const tokens = tools.reduce((sum, tool) => sum + tool.tokens, 0);
    const list = () => tools.map((tool) => this.row(tool));
    return [
      ...(tools.length ? [folded(counted(tools.length, "tool"), names, "", tokens, list)] : []),
      ...this.head.filter((entry) => entry.role !== "tool").map((entry) => this.row(entry)),
    ];
  }

  newest(entries) {
    const rows = entries.slice(-ROWS_AT_ONCE).map((entry) => this.row(entry));
    const earlier = entries.slice(0, -ROWS_AT_ONCE);
    if (!earlier.length) return rows;
    const showMore = () => more.replaceWith(...this.newest(earlier));
    const more = element("p", "", button(showMore, `Show earlier (${whole(earlier.length)})`));
    return [more, ...rows];
  }

  row(entry) {
    const role = ROLES[entry.role] ?? entry.role[0].toUpperCase() + entry.role.slice(1);
    const [badge, why] = this.why(entry);
    const open = entry.original && button(() => this.showOriginal(entry.original), "Show the original");
    const content = () => [why && element("p", "", `${why} `, open), element("pre", "", entry.text)];
    const title = entry.name ? `${role} · ${entry.name}` : role;
    return folded(title, entry.text, badge, entry.tokens, content);
  }

  why(entry) {
    if (entry.why === "on entry") {
      return ["changed on entry", "Changed before the model first saw it; the note in it says how."];
    }
    if (entry.why) return ["shortened at a cut", `Shortened or cleared ${this.atCut}.`];
    if (entry.original) return ["stands for hidden text", `Earlier steps were folded ${this.atCut}.`];
    return ["", ""];
  }

  // An index of folded steps names other files of the archive, so each name can be opened in turn.
  async showOriginal(name) {
    const gone = this.observed
      ? "Satchel only observed, so it kept no original."
      : "This original is no longer in the archive. Resuming the conversation brings it back.";
    const text = await source.original(this.id, name).catch(() => undefined);
    const shown = element("pre");
    for (const [at, part] of (text ?? "").split(ARCHIVE_FILE).entries()) {
      shown.append(at % 2 ? button(() => this.showOriginal(part), part) : part);
    }
    const problem = element("p", "quiet", text === null ? gone : "The server did not answer.");
    byId("original-name").textContent = `Original: ${name}`;
    byId("original-text").replaceChildren(typeof text === "string" ? shown : problem);
    if (!byId("original").open) byId("original").showModal();
  }
}

// A row that builds its content when it is first opened.
function folded(title, text, badge, tokens, content) {
  const summary = element(
    "summary",
    "",
    element("b", "", title),
    element("code", "", text.slice(0, 200)),
    badge && element("span", "why", badge),
    element("span", "size", short(tokens)),
  );
  const row = element("details", "", summary);
  row.addEventListener("toggle", () => row.append(...content().filter(Boolean)), { once: true });
  return row;
}
