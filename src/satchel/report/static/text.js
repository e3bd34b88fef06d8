// Elements and numbers. Content reaches the page through `element` alone, and so only as text.

const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

function button(onClick, ...children) {
  const made = element("button", "", ...children);
  made.onclick = onClick;
  return made;
}

// Draws an element's content anew. The keyboard's focus stays on the part that has the same key.
function redraw(parent, ...children) {
  const key = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  parent.replaceChildren(...children.filter(Boolean));
  if (key) focusOn(key);
}

function focusOn(key) {
  const found = byId(key) ?? document.querySelector(`[data-key="${CSS.escape(key)}"]`);
  found?.focus({ preventScroll: true });
}

function keyed(key, made) {
  made.dataset.key = key;
  return made;
}

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const short = (number) => compact.format(number).replace("K", "k");
const whole = (number) => number.toLocaleString("en");
const percent = (share) => `${(100 * share).toFixed(Math.abs(share) < 0.1 ? 1 : 0)}%`;
const cents = new Intl.NumberFormat("en", { style: "currency", currency: "USD", signDisplay: "negative" });
const money = (dollars) => cents.format(dollars.toFixed(2)); // rounds as the terminal does
const fineMoney = (dollars) => (dollars && dollars < 0.1 ? `$${dollars.toFixed(3)}` : money(dollars));
const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const joined = (facts) => facts.filter(Boolean).join(" · ");
const moment = (time) =>
  new Date(1000 * time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
