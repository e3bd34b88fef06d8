// The list of conversations, and the heading of the open one.

// With no title, a transcript is known by its file, and a live conversation by its id.
const nameOf = (found) => found.title || (source.live ? found.name : found.project);

function listRows({ conversations, has_more: hasMore }, onOpen) {
  const rows = conversations.map((found) => {
    const where = source.live ? found.project : found.name;
    const row = button(
      () => onOpen(found.name),
      element("b", found.title && "title", nameOf(found)),
      element("span", "", element("span", "", billed(found)), saving(found)),
      element("span", "quiet", element("span", "", found.branch || where), element("span", "", moment(found.last_used))),
    );
    row.title = [found.title, found.name, found.project, found.branch].filter(Boolean).join("\n");
    row.ariaPressed = found.name === place.conversation.split("/")[0];
    return keyed(`list:${found.name}`, row);
  });
  const none = place.filter ? `No conversation matches “${place.filter}”.` : "No conversations in this period.";
  const remark = hasMore ? "For more, use the filter." : !rows.length && none;
  return [...rows, remark && element("p", "quiet", remark)];
}

function subtitleOf(found) {
  const wait = found.first_token_seconds;
  return [
    nameOf(found) !== found.name && found.name,
    nameOf(found) !== found.project && found.project,
    found.branch,
    moment(found.last_used),
    found.model,
    counted(found.requests, "request"),
    found.observed && `${whole(found.observed.requests)} more only observed`,
    counted(found.turns, "turn"),
    found.slope !== null && `slope ${whole(found.slope)}`,
    wait && `first token in ${wait.median.toFixed(1)} s`,
  ]
    .filter(Boolean)
    .join(" · ");
}

// What the conversation itself and each subagent came to, and a subagent's way back to its parent.
function partsOf(conversation, onOpen) {
  const [parent, agent] = conversation.name.split("/");
  const link = (id, text) => keyed(`part:${id}`, button(() => onOpen(id), text));
  const parts = conversation.parts.map((part) =>
    part.name === conversation.name
      ? element("span", "quiet", `This conversation alone: ${billed(part)}`)
      : link(part.name, `↳ ${part.title.slice(0, 40) || part.name.split("/").at(-1)}: ${billed(part)}`),
  );
  const hasSubagents = conversation.parts.some((part) => part.name !== conversation.name);
  return [agent && link(parent, "‹ Its parent, with all subagents"), ...(hasSubagents ? parts : [])];
}
