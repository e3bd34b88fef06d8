// The search of all that was said, which is that of `satchel recall --all`.

const GOES_ON = /(?<=\[Satchel: it goes on at --read )([^\n]+)(?=\]$)/;

let searched = null; // the words whose hits are on the page, or on their way

async function showHits(onOpen) {
  const words = place.search;
  if (!source.live || words === searched) return;
  searched = byId("search").value = words;
  redraw(byId("hits"), words && element("p", "quiet", "Searching… The first search builds the index, and takes longer."));
  const rows = await source.recall(words).then(
    (found) => hitRows(found, words, onOpen),
    (error) => [element("p", "bad", `The search failed: ${error.message}`)],
  );
  if (words === searched) redraw(byId("hits"), ...rows);
}

function hitRows({ hits, why_off: whyOff }, words, onOpen) {
  const remarks = [
    whyOff && `Only the archive is searched, as ${whyOff}.`,
    words && !hits.length && `Nothing matches “${words}”.`,
  ];
  return [
    ...remarks.map((text) => text && element("p", "quiet", text)),
    ...hits.map((hit, at) => hitRow(hit, at, onOpen)),
  ];
}

function hitRow(hit, at, onOpen) {
  const speaker = hit.call ? `${hit.speaker} of ${hit.call}` : hit.speaker;
  const about = hit.place ? joined([hit.time, hit.client, hit.branch, speaker]) : `${hit.path}:${hit.line}`;
  const around = () => reader.open({ title: "Around", link: GOES_ON, load: source.around }, hit.place);
  const heading = element(
    "div",
    "bar",
    element("span", "quiet", about),
    hit.place && button(around, "Read around it"),
    hit.has_receipts && keyed(`hit:${at}`, button(() => onOpen(hit.conversation), "Open the conversation")),
  );
  return element("section", "hit", heading, element("pre", "", hit.passage || hit.text));
}
