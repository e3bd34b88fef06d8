// Where the reader is. It lives in the address, so that a reload and Back both find it again.

const USUAL_PLACE = {
  conversation: "", // empty for the overview
  request: "", // its number; empty to follow the latest
  tab: "seen",
  period: "30d",
  order: source.live ? "newest" : "dearest",
  filter: "",
  search: "",
};

function placeInAddress() {
  const given = { ...USUAL_PLACE, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) };
  for (const name of ["period", "order"]) {
    const isKnown = [...byId(name).options].some((option) => option.value === given[name]);
    if (!isKnown) given[name] = USUAL_PLACE[name];
  }
  return given;
}

let place = placeInAddress();

// Another conversation is a new entry in the browser's history; any other change amends this one.
function moveTo(changes, { amends = false } = {}) {
  const isNewPage = !amends && (changes.conversation ?? place.conversation) !== place.conversation;
  if (isNewPage) notePosition();
  place = { ...place, ...changes };
  const unusual = Object.entries(place).filter(([name, value]) => value !== USUAL_PLACE[name]);
  const address = `#${new URLSearchParams(unusual)}`;
  if (isNewPage) history.pushState(null, "", address);
  else history.replaceState(history.state, "", address);
}

function notePosition() {
  const { id, dataset } = document.activeElement;
  history.replaceState({ scroll: scrollY, focus: id || dataset.key }, "");
}

// For when the page has been drawn.
function returnTo(position) {
  scrollTo(0, position?.scroll ?? 0);
  if (position?.focus) focusOn(position.focus);
}

history.scrollRestoration = "manual";
addEventListener("beforeunload", notePosition);
