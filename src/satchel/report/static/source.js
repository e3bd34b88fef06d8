// Where the data comes from: the page itself, or the server that sent it.

function fileSource(data) {
  return {
    live: false,
    noView: "This file holds figures only. Write it with --with-content to see the messages.",
    conversations: async () => data.conversations,
    conversation: async (id) => data.conversations.find((found) => found.id === id),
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
    conversations: (filter, id) => get("conversations", { filter, id }),
    conversation: (id) => get("conversation", { id }),
    pages: (id, request) => get("pages", { id, head: request.head, page: request.page }),
    original: (id, name) => get("original", { id, name }),
  };
}

const embedded = JSON.parse(byId("data").textContent);
const source = embedded.conversations ? fileSource(embedded) : serverSource();
