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

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const short = (number) => compact.format(number).replace("K", "k");
const whole = (number) => number.toLocaleString("en");
const percent = (share) => `${(100 * share).toFixed(Math.abs(share) < 0.1 ? 1 : 0)}%`;
const money = (dollars) => `$${dollars.toFixed(dollars && dollars < 0.1 ? 3 : 2)}`;
const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const moment = (time) =>
  new Date(1000 * time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
