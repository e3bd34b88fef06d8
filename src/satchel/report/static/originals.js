// The dialog that shows an original. An index of steps names other files, which open in turn.

const ARCHIVE_FILE = /\b([0-9a-f]{16}\.txt)/;
const PART_CHARACTERS = 200_000;

const originals = {
  trail: [], // the files that have been opened, each with its text and the place in it

  open(view, name) {
    this.view = view;
    this.trail = [];
    return this.follow(name);
  },

  async follow(name) {
    const from = this.trail.at(-1);
    if (from) from.scroll = byId("original-text").firstChild.scrollTop;
    const text = await source.original(this.view.id, name).catch(() => undefined);
    this.trail.push({ name, text, part: 0, scroll: 0 });
    this.show();
  },

  back() {
    this.trail.pop();
    this.show();
  },

  show() {
    const file = this.trail.at(-1);
    byId("original-name").textContent = `Original: ${file.name}`;
    byId("original-back").hidden = this.trail.length < 2;
    redraw(byId("original-parts"), ...this.partButtons(file));
    redraw(byId("original-text"), typeof file.text === "string" ? this.textOf(file) : this.problem(file));
    if (!byId("original").open) byId("original").showModal();
    byId("original-text").firstChild.scrollTop = file.scroll;
    if (!byId("original").contains(document.activeElement)) byId("close").focus();
  },

  textOf({ text, part }) {
    // A part begins with a whole line, unless the lines are very long.
    const start = (number) => {
      const at = number * PART_CHARACTERS;
      const lineEnd = text.slice(at, at + 1000).indexOf("\n");
      return at && at + lineEnd + 1;
    };
    const shown = element("pre");
    for (const [at, piece] of text.slice(start(part), start(part + 1)).split(ARCHIVE_FILE).entries()) {
      shown.append(at % 2 ? button(() => this.follow(piece), piece) : piece);
    }
    return shown;
  },

  partButtons(file) {
    const last = Math.ceil((file.text?.length ?? 0) / PART_CHARACTERS) - 1;
    if (last < 1) return [];
    const to = (label, part) => {
      const go = () => {
        Object.assign(file, { part: Math.max(0, Math.min(part, last)), scroll: label === "End" ? 1e9 : 0 });
        this.show();
      };
      return keyed(`part:${label}`, button(go, label));
    };
    const where = element("span", "quiet", `Part ${file.part + 1} of ${last + 1}`);
    return [to("Start", 0), to("Earlier", file.part - 1), where, to("Later", file.part + 1), to("End", last)];
  },

  problem({ text }) {
    const gone = this.view.observed
      ? "Satchel only observed, so it kept no original."
      : "This original is no longer in the archive. Resuming the conversation brings it back.";
    return element("p", "quiet", text === null ? gone : "The server did not answer.");
  },
};

byId("original-back").onclick = () => originals.back();
byId("close").onclick = () => byId("original").close();
