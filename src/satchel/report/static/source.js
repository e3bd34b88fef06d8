// Where the data comes from: the page itself, or the server that sent it.

function fileSource(data) {
  const RANKS = {
    newest: (found) => found.last_used,
    dearest: (found) => found.billed_dollars ?? 0,
    saved: (found) => found.saved.dollars ?? 0,
  };
  const about = (found) =>
    [found.name, found.title, found.branch, found.project, found.model].join(" ").toLowerCase();
  return {
    live: false,
    noView: "This file holds figures only. Write it with --with-content to see the messages.",
    overview: async ({ filter, order }) => ({
      ...data.overview,
      conversations: data.overview.conversations
        .filter((found) => about(found).includes(filter.toLowerCase()))
        .sort((a, b) => RANKS[order](b) - RANKS[order](a)),
    }),
    size: async (id) => data.conversations[id]?.receipts ?? 0,
    conversation: async (id) => data.conversations[id],
    pages: async (id) => data.pages?.[id] ?? {},
    original: async (id, name) => data.originals?.[name] ?? null,
  };
}

function serverSource() {
  async function get(what, query) {
    const reply = await fetch(`${what}?${new URLSearchParams(query)}`);
    if (!reply.ok) throw new Error(await reply.text());
    return reply.json();
  }
  return {
    live: true,
    noView: "This view is not kept: it is over 30 days old, or keep_views is off.",
    overview: ({ filter, order, period }) =>
      get("conversations", { filter, order, period: period === "all" ? "" : period }),
    size: (id) => get("size", { id }),
    conversation: (id) => get("conversation", { id }),
    pages: (id, request) => get("pages", { id, head: request.head, page: request.page }),
    original: (id, name) => get("original", { id, name }),
    recall: (words) => get("recall", { words }),
    around: (place) => get("around", { place }),
  };
}

const embedded = JSON.parse(byId("data").textContent);
const source = embedded.conversations ? fileSource(embedded) : serverSource();
