// One request: its facts, what the model saw, and what was hidden and why.

const ROLES = {
  typed: "User",
  said: "Assistant",
  tool: "Tool",
  satchel: "Satchel",
  folded: "Left out",
  note: "The model's note",
  summary: "The client's summary",
  other_reply: "Reply",
  other_input: "Input",
};
const COMPACTIONS = {
  real: "The client compacted",
  assumed: "The client alone would have compacted here, by estimate",
};
const ARCHIVE_FILE = /\b([0-9a-f]{16}\.txt)/;
const ROWS_AT_ONCE = 200;

const reasonFor = (request) =>
  request.cut === "it pays" ? "carrying the old steps had come to cost more than a cut" : request.cut;

// What a cut did, in figures.
function aboutCut(request, number) {
  const opening = `The cut at request ${number} came because ${reasonFor(request)}.`;
  if (!request.cut_figures) return opening;
  const { tokens_before: before, dollars, saves_each: saves } = request.cut_figures;
  const sizes = `${opening} It took the request from ${whole(before)} tokens to ${whole(request.tokens)}.`;
  if (!saves) return sizes;
  const cost = dollars ? `Writing the cache again cost ${fineMoney(dollars)}` : "It cost no extra writing";
  return `${sizes} ${cost}, and each later request costs ${fineMoney(saves)} less.`;
}

function aboutNote({ model, tokens, dollars }, observed) {
  const cost = `${dollars ? `${fineMoney(dollars)}, ` : ""}${whole(tokens)} tokens in`;
  return `A note ${observed ? "would then have been" : "was then"} asked of ${model}: ${observed ? "~" : ""}${cost}`;
}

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
  const events = [
    COMPACTIONS[request.compaction],
    request.cut && `Cut, because ${reasonFor(request)}`,
    ...request.notes.map((note) => aboutNote(note, request.observed)),
  ];
  return [
    ...events.filter(Boolean).map((text) => element("span", "cut", text)),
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

// For an entry that has no text to show.
function standIn(entry) {
  if (entry.attachments) return `(${counted(entry.attachments, "attachment")}, such as an image)`;
  return entry.role === "thinking" ? "(thinking, whose text Satchel does not keep)" : "(empty)";
}

class View {
  constructor(conversation, index, pages) {
    const request = conversation.timeline[index];
    const [head, body] = [request.head, request.page].map((id) => entriesOf(pages, id));
    this.id = conversation.name;
    this.index = index;
    this.observed = request.observed;
    this.kept = Boolean(pages[request.page]);
    this.whole = head.whole && body.whole;
    this.head = head.entries;
    this.body = body.entries;
    this.size = (tokens) => short(Math.round(tokens * request.ratio)); // as the provider counts
    // A cut lasts until the client compacts, or goes back to an earlier step. A view that is kept shows both.
    const soFar = conversation.timeline.slice(0, index + 1);
    const cut = soFar.findLastIndex((each) => each.cut && each.step <= request.step);
    const compaction = soFar.findLastIndex((each) => each.compaction === "real");
    const showsACut = cut === index || this.body.some((entry) => entry.why === "at a cut");
    const cutLasts = cut >= 0 && (this.kept ? showsACut : cut >= compaction);
    this.aboutCut = cutLasts && aboutCut(soFar[cut], cut + 1);
    this.compacted = compaction >= 0 || this.body.some((entry) => entry.role === "summary");
  }

  rows(onlyHidden) {
    const compacted = this.compacted && "The client compacted: its own summary stands for the earlier steps.";
    const causes = onlyHidden ? [compacted, this.aboutCut].map((text) => text && element("p", "", text)) : [];
    if (!this.kept) return [...causes, element("p", "quiet", source.noView)];
    const remarks = [
      this.observed && "The request went unmanaged; this is what the model would have seen.",
      !this.whole && "The start of this view is no longer kept.",
    ].filter(Boolean);
    const seen = this.body.filter((entry) => entry.role !== "folded" && entry.role !== "note");
    const notes = this.body.filter((entry) => entry.role === "note").map((entry) => this.row(entry));
    return [
      ...remarks.map((text) => element("p", "quiet", text)),
      ...causes,
      ...notes,
      ...(onlyHidden ? this.hiddenRows() : [...this.headRows(), ...this.newest(seen)]),
    ];
  }

  // The largest loss comes first.
  hiddenRows() {
    const lost = (entry) => Math.max(0, entry.whole_tokens - entry.tokens);
    const hidden = this.body.filter(isHidden).sort((a, b) => lost(b) - lost(a));
    if (!hidden.length) return [element("p", "quiet", "Satchel hid nothing from this request.")];
    const total = (entries) => this.size(entries.reduce((sum, entry) => sum + lost(entry), 0));
    const leftOut = hidden.filter((entry) => entry.role === "folded");
    const shortened = hidden.filter((entry) => entry.role !== "folded" && lost(entry));
    const parts = [
      leftOut.length && `${total(leftOut)} tokens in steps that were left out`,
      shortened.length && `${total(shortened)} tokens from ${counted(shortened.length, "shortened text")}`,
    ].filter(Boolean);
    const summary = parts.length && element("p", "", `The model did not see ${parts.join(", or ")}.`);
    return [summary, ...hidden.map((entry) => this.row(entry))];
  }

  headRows() {
    const tools = this.head.filter((entry) => entry.role === "tool");
    const names = tools.map((tool) => tool.name).join(", ");
    const tokens = tools.reduce((sum, tool) => sum + tool.tokens, 0);
    const list = () => tools.map((tool) => this.row(tool));
    return [
      ...(tools.length ? [folded(counted(tools.length, "tool"), names, "", this.size(tokens), list)] : []),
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
    const name = entry.role === "folded" ? this.indexOfSteps() : entry.original;
    const label = entry.why && entry.role !== "folded" ? "Show the original" : "List the steps";
    const open = name && button(() => this.openOriginal(name), label);
    const text = entry.text.trim() ? entry.text : standIn(entry);
    const content = () => [
      entry.call && element("p", "", element("code", "", entry.call)),
      why && element("p", "", `${why} `, open),
      element("pre", "", text),
    ];
    const size = [entry.whole_tokens && this.size(entry.whole_tokens), this.size(entry.tokens)];
    const title = entry.name ? `${role} · ${entry.name}` : role;
    return folded(title, joined([entry.call, text]), badge, size.filter(Boolean).join(" → "), content);
  }

  openOriginal(name) {
    const gone = this.observed
      ? "Satchel only observed, so it kept no original."
      : "This original is no longer in the archive. Resuming the conversation brings it back.";
    reader.open({ title: "Original", link: ARCHIVE_FILE, load: (each) => source.original(this.id, each), gone }, name);
  }

  indexOfSteps() {
    return this.body.findLast((entry) => entry.role === "satchel" && entry.original)?.original;
  }

  why(entry) {
    if (entry.why === "on entry") {
      return ["changed on entry", "Changed before the model first saw it; the note in it says how."];
    }
    if (entry.role === "note") return ["written before a cut", "The model sees this at the end of a result."];
    if (entry.role === "folded") return ["left out at a cut", "The model saw none of this."];
    if (entry.why) return ["shortened at a cut", "A cut left only this of it."];
    if (entry.original) return ["stands for hidden text", "The model saw this in place of earlier steps."];
    return ["", ""];
  }
}

// A row that builds its content when it is first opened.
function folded(title, text, badge, size, content) {
  const summary = element(
    "summary",
    "",
    element("b", "", title),
    element("code", "", text.slice(0, 200)),
    badge && element("span", "why", badge),
    element("span", "size", size),
  );
  const row = element("details", "", summary);
  row.addEventListener("toggle", () => row.append(...content().filter(Boolean)), { once: true });
  return row;
}
