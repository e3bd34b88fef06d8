// The dialog that shows an original, or what was said around a hit. A text may name others, as an
// index of steps does, and those open in turn.

const PART_CHARACTERS = 200_000;

const reader = {
  trail: [], // the files that have been opened, each with its text and the place in it

  // `kind` has a `title`, the pattern of a `link` to another text, and a way to `load` one.
  // If that can find none, `gone` says why.
  open(kind, name) {
    this.kind = kind;
    this.trail = [];
    return this.follow(name);
  },

  async follow(name) {
    const { trail } = this;
    const from = trail.at(-1);
    if (from) from.scroll = byId("original-text").firstChild.scrollTop;
    const found = await this.kind.load(name).then(
      (text) => ({ text, problem: this.kind.gone }),
      (error) => ({ problem: `This could not be loaded: ${error.message}` }),
    );
    trail.push({ name, ...found, part: 0, scroll: 0 });
    if (trail === this.trail) this.show();
  },

  close() {
    this.trail = []; // so that a text which is still on its way does not open it again
    byId("original").close();
  },

  back() {
    this.trail.pop();
    this.show();
  },

  show() {
    const file = this.trail.at(-1);
    byId("original-name").textContent = `${this.kind.title}: ${file.name}`;
    byId("original-back").hidden = this.trail.length < 2;
    redraw(byId("original-parts"), ...this.partButtons(file));
    redraw(byId("original-text"), typeof file.text === "string" ? this.textOf(file) : element("p", "quiet", file.problem));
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
    for (const [at, piece] of text.slice(start(part), start(part + 1)).split(this.kind.link).entries()) {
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
};

byId("original-back").onclick = () => reader.back();
byId("close").onclick = () => reader.close();
