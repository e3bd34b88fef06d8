// An account: the answer, where the money went, and what to change.

const TOOLS_SHOWN = 8;

const onlyObserved = (figures) => figures.estimated.includes("with");
const mark = (figures, side) => (figures.estimated.includes(side) ? "~" : "");

const SLIGHT = { dollars: 0.005, tokens: 1000 }; // a saving or a loss below this is no news

const isSlight = ({ saved }, unit = saved.dollars === null ? "tokens" : "dollars") => Math.abs(saved[unit]) < SLIGHT[unit];
const isUnderACent = (figures) => figures.unit === "dollars" && isSlight(figures);
const isOnlyOnPlan = (figures) => figures.quota && figures.unit === "tokens";

// Green is for what was saved, not for what could have been.
function toneOf(figures) {
  if (onlyObserved(figures) || isSlight(figures)) return "";
  const measures = isOnlyOnPlan(figures) ? Object.values(figures.quota) : [figures.saved[figures.unit]];
  if (measures.every((saved) => saved < 0)) return "bad";
  return measures.every((saved) => saved >= 0) ? "good" : "";
}

function amount(figures, of) {
  return figures.unit === "dollars" ? money(of.dollars) : `${short(of.tokens)} tokens`;
}

function saving(figures) {
  if (isUnderACent(figures)) return element("span", "", "no difference");
  if (isOnlyOnPlan(figures)) return element("span", toneOf(figures), figures.saving);
  const { dollars, tokens } = figures.saved;
  const size = amount(figures, { dollars: Math.abs(dollars), tokens: Math.abs(tokens) });
  const verb = figures.saved[figures.unit] < 0 ? "lost" : "saved";
  const text = `${onlyObserved(figures) ? "could have " : ""}${verb} ~${size}`;
  return element("span", toneOf(figures), text);
}

// What really went to the provider, managed or not.
function billed(figures) {
  const sent = figures[onlyObserved(figures) ? "without" : "with"].tokens;
  const tokens = sent + (figures.observed?.without.tokens ?? 0);
  const used = amount(figures, { dollars: figures.billed_dollars, tokens });
  const isPlan = figures.unit === "tokens" && figures.billed_dollars !== null;
  return isPlan ? `${used}, ${money(figures.billed_dollars)} at list prices` : used;
}

function answer({ total, words }, period) {
  const lines = [...words.details, ...words.plan_limits].map((line) => element("p", "", line));
  return element("section", "answer", element("p", "quiet", period), element("h2", toneOf(total), words.headline), ...lines);
}

function table(headings, rows, className = "") {
  const line = (tag, cells) => element("tr", "", ...cells.map((cell) => element(tag, "", cell)));
  const lines = [line("th", headings), ...rows.map((cells) => line("td", cells))];
  return element("section", "", element("table", `figures ${className}`, ...lines));
}

function split({ total, by_cause: causes, by_tool: tools, advice }) {
  if (!causes.length) return [];
  const sides = [`${mark(total, "without")}Without`, `${mark(total, "with")}With`];
  const cells = (part) => [part.label ?? part.name, money(part.without), money(part.with)];
  const sum = cells({ name: "Total", without: total.without.dollars, with: total.with.dollars });
  const prices = total.plan_requests ? " at list prices" : "";
  const changes = advice.map(({ change, dollars }) => {
    const parts = change.split("`").map((part, at) => (at % 2 ? element("code", "", part) : part));
    return element("li", "", element("b", "", `${money(dollars)}: `), ...parts);
  });
  const columns = [
    table([`Dollars${prices} by cause`, ...sides], [...causes.map(cells), sum.map((cell) => element("b", "", cell))]),
    tools.length && table(["Results by tool", ...sides], tools.slice(0, TOOLS_SHOWN).map(cells)),
    changes.length &&
      element("section", "", element("h2", "", `What you could change, and its worth${prices}`), element("ol", "", ...changes)),
  ];
  return [element("div", "columns", ...columns)];
}

function overviewOf(account, period) {
  if (!account.words.headline) return [];
  const trial = account.words.trial.map((line) => element("p", "", line));
  const projects = account.projects.map((found) => [found.name, billed(found), saving(found)]);
  return [
    answer(account, period),
    ...split(account),
    trial.length && element("section", "", element("h2", "", "The trial"), ...trial),
    table(["By project", "Used", "Saving"], projects, "wraps"),
  ];
}

function tiles(figures) {
  const side = (name, unit) => mark(figures, name) + short(figures[name][unit]);
  const tile = (label, value, remark, warning) =>
    element(
      "div",
      "tile",
      element("span", "quiet", label),
      element("b", figures.warnings.includes(warning) ? "warn" : "", value),
      element("span", "quiet", remark),
    );
  const compared = (label, unit) => tile(label, side("with", unit), `${side("without", unit)} without Satchel`);
  const after = [
    figures.warnings.includes("cuts_per_hour") && `${figures.cuts_per_hour} within an hour`,
    counted(figures.look_ups, "look-up"),
    `${counted(figures.files_read_again, "file")} read again`,
  ];
  const notes = figures.account.by_cause.find((cause) => cause.name === "summaries");
  return [
    compared("Input tokens", "tokens"),
    compared("Peak context", "peak"),
    tile("Cuts", mark(figures, "with") + whole(figures.cuts), after.filter(Boolean).join(", "), "cuts_per_hour"),
    figures.summaries &&
      tile("Notes by the model", mark(figures, "with") + whole(figures.summaries), notes && `${fineMoney(notes.with)} in all`),
    tile(
      "Cache hits",
      percent(figures.cache_hit_rate ?? 0),
      onlyObserved(figures) ? "without Satchel" : "of the input sent",
      "cache_hit_rate",
    ),
  ];
}
