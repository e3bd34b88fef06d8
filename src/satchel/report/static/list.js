// The list of conversations, and the heading of the open one.

const nameOf = (found) => found.title || `${found.project}, ${moment(found.last_used)}`;
const shortId = (found) => found.name.split("/").at(-1).slice(0, 13);

function listRows({ conversations, has_more: hasMore }, onOpen) {
  const rows = conversations.map((found) => {
    const where = found.title ? [found.project, found.branch] : [found.branch, shortId(found)];
    const facts = [joined(where), found.title && moment(found.last_used)];
    const row = button(
      () => onOpen(found.name),
      element("b", found.title && "title", nameOf(found)),
      element("span", "", element("span", "", billed(found)), saving(found)),
      element("span", "quiet", ...facts.map((fact) => element("span", "", fact))),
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
  return joined([
    found.name,
    found.title && found.project,
    found.branch,
    found.title && moment(found.last_used),
    found.model,
    counted(found.requests, "request"),
    found.observed && `${whole(found.observed.requests)} more only observed`,
    counted(found.turns, "turn"),
    found.slope !== null && `slope ${whole(found.slope)}`,
    wait && `first token in ${wait.median.toFixed(1)} s`,
  ]);
}

const parentOf = (id) => id.split("/").slice(0, -1).join("/");

// What the conversation itself came to, and then each subagent below the one that started it.
function partsOf({ name, parts }, onOpen) {
  const ids = parts.map((part) => part.name);
  const inOrder = parts.toSorted((a, b) => a.began - b.began);
  const isBelow = (part, id) => part.name.startsWith(`${id}/`);
  // One that made no request has no row, so its own subagents move up.
  const starter = (part) => ids.filter((id) => isBelow(part, id)).sort().at(-1) ?? name;
  const rowsBelow = (id, prefix) =>
    inOrder
      .filter((part) => part.name !== name && starter(part) === id)
      .flatMap((part, at) => [row(part, `${prefix}${at + 1}.`), ...rowsBelow(part.name, `${prefix}${at + 1}.`)]);
  const row = (part, number) => {
    const facts = [shortId(part), moment(part.began), counted(part.requests, "request"), billed(part)];
    const title = element("b", "", `${number} ${part.title || "Subagent"}`);
    return keyed(`part:${part.name}`, button(() => onOpen(part.name), title, element("span", "quiet", joined(facts))));
  };
  const own = parts.find((part) => part.name === name);
  return [own && element("p", "quiet", `This conversation alone: ${billed(own)}`), ...rowsBelow(name, "")];
}
