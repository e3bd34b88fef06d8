// The two charts: context by category, and the running bill.

// In the order of a request's `categories`, which is from the bottom of the stack.
const CATEGORIES = [
  ["System and tools", "head"],
  ["History", "history"],
  ["Files", "files"],
  ["Results", "results"],
];
// The dots: each kind's label and colour, its word for a request that has one, and its height.
const MARKS = [
  ["Cut", "cut", (request) => request.cut && "yes", "tokens"],
  ["Note", "good", (request) => request.notes.length && "asked for", "tokens"],
  ["Client's compaction", "warn", (request) => request.compaction, "unmanaged_tokens"],
];
const CHART_HEIGHT = 250;

const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

class Charts {
  // `onPick` takes a request's index. `onUndo` takes back the last pick.
  constructor(conversation, onPick, onUndo) {
    this.conversation = conversation;
    this.onPick = onPick;
    this.onUndo = onUndo;
    this.chosen = null;
    this.zoomed = false;
    const { estimated } = conversation;
    const label = (side, text) => (estimated.includes(side) ? `${text} (estimate)` : text);
    const line = (text, field, format, style) => ({
      label: text,
      width: 2,
      points: { show: conversation.timeline.length < 2 },
      value: this.legend((request) => format(request[field])),
      ...style,
    });
    const unmanaged = { stroke: colour("ink"), dash: [5, 4], width: 1.5 };
    const without = label("without", "Without");
    const cost = conversation.priced ? fineMoney : short;
    // Each band is drawn from zero, the highest first, so that the lower ones cover it.
    const bands = CATEGORIES.map(([text, name], at) => ({
      label: text,
      stroke: colour(name),
      fill: colour(name),
      width: 0,
      points: { show: conversation.timeline.length < 2 },
      value: this.legend((request) => short(request.categories[at])),
    })).reverse();
    const marks = MARKS.map(([text, name, word]) => ({
      label: text,
      stroke: colour(name),
      fill: colour(name),
      paths: () => null,
      points: { show: true, size: 7, fill: colour(name) },
      value: this.legend((request) => word(request) || "no"),
    }));
    const [context, bill] = this.columns();
    this.plots = [
      this.plot("context-chart", context, short, [
        ...bands,
        line(without, "unmanaged_tokens", short, unmanaged),
        ...marks,
      ]),
      this.plot("bill-chart", bill, cost, [
        line(label("with", "With Satchel"), "bill", cost, { stroke: colour("accent") }),
        line(without, "unmanaged_bill", cost, unmanaged),
      ]),
    ];
  }

  update(conversation) {
    this.conversation = conversation;
    const zoomed = this.zoomed;
    this.columns().forEach((columns, at) => this.plots[at].setData(columns, !zoomed));
  }

  choose(index) {
    this.chosen = index;
    for (const plot of this.plots) {
      plot.redraw(false);
      plot.setLegend({ idx: index });
    }
  }

  resize() {
    for (const plot of this.plots) {
      plot.setSize({ width: plot.root.parentNode.clientWidth, height: CHART_HEIGHT });
    }
  }

  destroy() {
    for (const plot of this.plots) plot.destroy();
  }

  // The legend gives the request under the pointer, or else the chosen one.
  legend(describe) {
    return (plot, value, series, index) => {
      const at = index ?? this.chosen;
      const request = this.conversation.timeline[at];
      return request ? describe(request, at) : "";
    };
  }

  columns() {
    const column = (value) => this.conversation.timeline.map(value);
    const top = (request, bands) => request.categories.slice(0, bands).reduce((a, b) => a + b);
    const numbers = column((request, at) => at + 1);
    return [
      [
        numbers,
        ...[4, 3, 2, 1].map((bands) => column((request) => top(request, bands))),
        column((request) => request.unmanaged_tokens),
        ...MARKS.map(([, , word, height]) => column((request) => (word(request) ? request[height] : null))),
      ],
      [numbers, column((request) => request.bill), column((request) => request.unmanaged_bill)],
    ];
  }

  plot(id, columns, format, series) {
    const axis = {
      stroke: colour("quiet"),
      font: "11px system-ui, sans-serif",
      grid: { stroke: colour("line"), width: 1 },
      ticks: { show: false },
    };
    const wholeSteps = [1, 10, 100, 1e3, 1e4, 1e5].flatMap((step) => [step, 2 * step, 5 * step]);
    const options = {
      width: byId(id).clientWidth,
      height: CHART_HEIGHT,
      padding: [12, 12, 0, 0],
      scales: {
        x: { time: false, range: (plot, min, max) => [min, Math.max(max, min + 1)] },
        y: { range: (plot, min, max) => [0, 1.05 * max || 1] },
      },
      axes: [
        { ...axis, size: 26, incrs: wholeSteps, grid: { show: false } },
        { ...axis, size: 52, values: (plot, ticks) => ticks.map(format) },
      ],
      series: [{ label: "Request", value: this.legend((request, at) => whole(at + 1)) }, ...series],
      cursor: { y: false, points: { show: false }, sync: { key: "requests" }, drag: { dist: 5 } },
      hooks: { draw: [(plot) => this.mark(plot)], setScale: [(plot) => this.noteZoom(plot)] },
    };
    const plot = new uPlot(options, columns, byId(id));
    // A click on the legend would hide a band and leave the stack wrong.
    plot.root.querySelector(".u-legend").style.pointerEvents = "none";
    // A double click resets the zoom, and its first click was not meant as a pick.
    plot.over.onclick = (event) => event.detail < 2 && this.onPick(plot.posToIdx(event.offsetX));
    plot.over.ondblclick = () => this.onUndo();
    return plot;
  }

  noteZoom(plot) {
    const { min, max } = plot.scales.x;
    this.zoomed = min > 1 || max < plot.data[0].length;
  }

  // A faint line at each cut, and a strong one at the chosen request.
  mark(plot) {
    const { ctx, bbox } = plot;
    const rule = (index, style, opacity, width) => {
      const x = Math.round(plot.valToPos(index + 1, "x", true));
      if (x < bbox.left - 1 || x > bbox.left + bbox.width + 1) return;
      Object.assign(ctx, { fillStyle: style, globalAlpha: opacity });
      ctx.fillRect(x - width / 2, bbox.top, width, bbox.height);
    };
    const [cut, pixel] = [colour("cut"), uPlot.pxRatio];
    ctx.save();
    this.conversation.timeline.forEach((request, at) => request.cut && rule(at, cut, 0.3, pixel));
    if (this.chosen !== null) rule(this.chosen, colour("accent"), 1, 2 * pixel);
    ctx.restore();
  }
}
