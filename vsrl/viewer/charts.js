// Charts of lines and points, and the curves of training.

const COLOURS = "#0969da #e16f24 #1a7f37 #cf222e #8250df #7d4e00 #e85aad #59636e #9a9a00 #1b9aaa".split(" ");

const colour = (number) => COLOURS[number % COLOURS.length];

// A line's gaps let an equal line under it show through.
const dashes = (number) => ["none", "7 5", "2 5", "12 7", "8 3 2 3"][number % 5];

const stroke = (number) => ({ fill: "none", stroke: colour(number), "stroke-width": number ? 1.7 : 3, "stroke-dasharray": dashes(number) });

// Round ticks that take in all the values, and a function from a value to its place.
function axis(values, from, to) {
  let [low, high] = values.reduce(([a, b], value) => [Math.min(a, value), Math.max(b, value)], [Infinity, -Infinity]);
  if (low === high) [low, high] = [Math.min(low, 0), Math.max(high, 1)];
  const power = 10 ** Math.floor(Math.log10((high - low) / 4));
  const step = [1, 2, 5, 10].map((each) => each * power).find((each) => (high - low) / each <= 5);
  const [first, last] = [Math.floor(low / step), Math.ceil(high / step)];
  const ticks = Array.from({ length: last - first + 1 }, (_, index) => +((first + index) * step).toPrecision(12));
  return { ticks, place: (value) => from + ((to - from) * (value / step - first)) / (last - first) };
}

// A series has a name, a number, xs and ys. `span` holds values that the y axis must reach.
function chart(title, series, { span = [], fromZero = false, yText = String } = {}) {
  const x = axis([...series.flatMap((each) => each.xs), ...(fromZero ? [0] : [])], 44, 284);
  const y = axis([...series.flatMap((each) => each.ys), ...span], 150, 8);
  const drawn = [];
  // A point that would hide others becomes a ring around them.
  function dot([cx, cy], number, radius) {
    const under = drawn.filter((point) => Math.hypot(point[0] - cx, point[1] - cy) < radius).length;
    drawn.push([cx, cy]);
    const ring = { r: radius + 2.5 * under - 0.5, fill: "none", stroke: colour(number), "stroke-width": 1.8 };
    return svg("circle", { cx, cy, ...(under ? ring : { r: radius, fill: colour(number) }) });
  }
  const marks = series.map(({ name, number, xs, ys }) => {
    const points = xs.map((value, index) => [x.place(value), y.place(ys[index])]);
    const dots = points.length < 15 ? points.map((point) => dot(point, number, points.length > 1 ? 2.5 : 4)) : [];
    const line = svg("polyline", { points: points.join(" "), ...stroke(number) });
    return svg("g", {}, svg("title", {}, `${name}: ${yText(+ys.at(-1).toPrecision(3))}`), line, dots);
  });
  const plot = svg(
    "svg",
    { viewBox: "0 0 300 170", role: "img", "aria-label": title },
    y.ticks.map((tick) => [
      svg("line", { x1: 44, x2: 284, y1: y.place(tick), y2: y.place(tick), stroke: "#e6eaef" }),
      svg("text", { x: 38, y: y.place(tick) + 4, "text-anchor": "end" }, yText(tick)),
    ]),
    x.ticks.filter((tick) => fromZero || Number.isInteger(tick)).map((tick) => svg("text", { x: x.place(tick), y: 166, "text-anchor": "middle" }, tick)),
    marks,
  );
  return html("figure", {}, html("h3", {}, title), plot);
}

function legend(series, { hasLines = true } = {}) {
  const mark = (number) =>
    hasLines ? svg("line", { x1: 0, x2: 24, y1: 5, y2: 5, ...stroke(number) }) : svg("circle", { cx: 18, cy: 5, r: 4, fill: colour(number) });
  const entry = ({ name, number }) => html("span", {}, svg("svg", { viewBox: "0 0 24 10" }, mark(number)), name);
  return html("div", { class: "legend" }, series.map(entry));
}

// By chart, the line that sums up its others. It gets the first stroke, which is the strongest.
const TOTALS = { Rewards: "reward", Validation: "accuracy", "Accuracy by family": "accuracy" };
// On these, a line at the bottom must mean none.
const FROM_ZERO = ["Calls in an episode", "Entropy and KL"];

function trainingView(overview) {
  const panel = ([title, { lines, caption }]) => {
    // The others go by name, so that a family or a tool has the same colour in two runs.
    const order = ([a], [b]) => (b === TOTALS[title]) - (a === TOTALS[title]) || a.localeCompare(b, "en", { numeric: true });
    const totalFirst = Object.entries(lines).sort(order);
    const series = totalFirst.map(([name, [xs, ys]], index) => ({ name: name === "reward" ? "total reward" : name, xs, ys, number: index }));
    return fill(chart(title, series, { span: FROM_ZERO.includes(title) ? [0] : [] }), {}, [legend(series), html("figcaption", { class: "dim" }, caption)]);
  };
  const training = ([name, panels]) =>
    html(
      "details",
      { open: "" },
      html("summary", {}, html("b", {}, name), html("span", { class: "dim" }, ", by step")),
      html("div", { class: "charts" }, Object.entries(panels).map(panel)),
    );
  const column = (run) =>
    html("div", {}, overview.runs.length > 1 && html("h3", {}, run.name), Object.entries(run.curves).map(training));
  const trained = overview.runs.filter((run) => Object.keys(run.curves).length);
  return trained.length ? html("div", { class: "columns" }, trained.map(column)) : null;
}
