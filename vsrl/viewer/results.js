// The tables of evaluations, and their accuracy against what they spent.

// Seconds are left out. They depend on what earlier jobs had cached and on the machine's load, so rows could not be compared.
const COSTS = { mean_frames: "frames", mean_tokens: "tokens" };

function resultsView(overview) {
  const rows = overview.results.map((row, number) => ({ ...row, number, ...rowLabel(overview, row) }));
  if (!rows.length) return null;
  const played = rows.filter((row) => !("commonest" in row));
  const scores = html("div", { id: "scores" });
  const columns = [...new Set(rows.flatMap((row) => Object.keys(row.report.breakdowns)))];
  const [baseline, breakdown] = ["baseline", "breakdown"].map((key) => select(key, (event) => go({ [key]: event.target.value })));
  const baselines = rows.filter((row) => row.report.scored);
  let drawn;
  follow(() => {
    offer(baseline, baselines.map((row) => [row.key, row.name]), inAddress("baseline"));
    offer(breakdown, [...columns.map((name) => [name, name]), ["", "nothing"]], inAddress("breakdown"));
    const chosen = `${baseline.selectedIndex} ${breakdown.value}`;
    if (chosen !== drawn) scores.replaceChildren(...scoresTable(rows, baselines[baseline.selectedIndex].number, breakdown.value));
    drawn = chosen;
  });
  const note = overview.sets.some((set) => set.isFinal) && html("div", { class: "dim" }, "\u2605 marks the final policy.");
  return html(
    "div",
    {},
    html("div", { class: "controls" }, labelled("Break down by", breakdown), labelled("Gain over", baseline)),
    scores,
    note,
    html("div", { id: "costs" }, html("h3", {}, "Good calls and costs, in a mean episode"), costsTable(played)),
    costCharts(played.filter((row) => row.report.scored)),
  );
}

function rowLabel(overview, row) {
  const set = overview.sets[row.set];
  if (!("commonest" in row)) return { key: setKey(set), name: setName(overview, set) };
  const answer = row.commonest.length > 24 ? `${row.commonest.slice(0, 23)}\u2026` : row.commonest;
  const isAlone = overview.results.filter((each) => "commonest" in each).length === 1;
  const tasks = isAlone ? "" : ` in ${setName(overview, { ...set, title: null, isFinal: false })}`;
  return { key: `commonest:${setKey(set)}`, name: `always "${answer}", the commonest answer${tasks}` };
}

const keysOf = (rows, part) => [...new Set(rows.flatMap((row) => Object.keys(part(row.report) ?? {})))];

function scoresTable(rows, baseline, breakdown) {
  const share = (value) => ((value ?? null) === null ? "" : percent(value));
  const points = (gain) => (gain < 0 ? "" : "+") + (100 * gain).toFixed(1);
  const gain = (paired) =>
    paired && `${points(paired.gain)} (${paired.ci95.map(points).join(" to ")})${paired.differences.length ? " *" : ""}`;
  const differs = (key) => rows.some(({ report }) => (report[key] ?? report.accuracy) !== report.accuracy);
  const optional = (name, key) => (differs(key) ? [[name, (row) => share(row.report[key])]] : []);
  const columns = [
    ["right", (row) => (row.report.scored ? html("b", {}, percent(row.report.accuracy)) : html("b", { class: "failed" }, "all failed"))],
    ["95% interval", (row) => row.report.ci95?.map((end) => percent(end, 0)).join(" to ")],
    ...optional("strict", "strict_accuracy"),
    ...optional("with the judge", "judged_accuracy"),
    ["paired gain, points", (row) => gain(row.gains[baseline])],
    ["tasks scored", (row) => row.report.scored],
    ...keysOf(rows, (report) => report.metrics).map((name) => [name, (row) => share(row.report.metrics?.[name])]),
    ...keysOf(rows, (report) => report.breakdowns[breakdown]).map((name) => [
      name,
      (row) => share(row.report.breakdowns[breakdown]?.[name]?.accuracy),
    ]),
  ];
  const notHeldOut = rows.filter((row) => row.report.held_out === false);
  const differing = rows.filter((row) => row.gains[baseline]?.differences.length);
  const warning = (row) => `* The protocol of ${row.name} differs, in ${row.gains[baseline].differences.join(", ")}.`;
  return [
    table(rows, columns),
    ...notHeldOut.map((row) => html("div", { class: "warning" }, `${row.name} is only of footage that its policy was trained on.`)),
    ...differing.map((row) => html("div", { class: "warning" }, warning(row))),
  ];
}

function costsTable(rows) {
  // A tool that is seldom called must not look dead.
  const calls = (mean = 0) => (mean > 0 && mean < 0.005 ? "<0.01" : mean.toFixed(2));
  const mean = (name, text) => [name, ({ report }) => (report.scored ? text(report) : "")];
  const count = (name, of) => (rows.some(({ report }) => of(report)) ? [[name, ({ report }) => of(report) ?? 0]] : []);
  return table(rows, [
    ...keysOf(rows, (report) => report.calls).sort().map((tool) => mean(tool, (report) => calls(report.calls[tool]))),
    mean("all calls, good or not", (report) => calls(report.mean_tool_calls)),
    ...Object.entries(COSTS).map(([key, name]) => mean(name, (report) => report[key]?.toFixed(name === "tokens" ? 0 : 1))),
    ["episodes failed", ({ report }) => report.failed],
    ...count("cut off and wrong", (report) => report.cut_off),
    ...count("trained on", (report) => report.seen),
  ]);
}

// Each column has a heading, and a function from a row to its cell. Those that do not fit are counted above the table.
function table(rows, columns) {
  const headings = columns.map(([name]) => html("th", {}, name));
  const line = (row) => html("tr", {}, html("td", {}, row.name), columns.map(([, cell]) => html("td", {}, cell(row))));
  const corner = html("th");
  const box = html("div", { class: "scrolls", onscroll: countHidden }, html("table", {}, html("tr", {}, corner, headings), rows.map(line)));
  const mover = (way) => html("button", { hidden: "", onclick: () => box.scrollBy(way * 0.8 * (box.clientWidth - corner.offsetWidth), 0) });
  const [left, right] = [mover(-1), mover(1)];

  function countHidden() {
    const [from, to] = [corner, box].map((node) => node.getBoundingClientRect().right);
    const edges = headings.map((heading) => heading.getBoundingClientRect());
    const say = (button, count, text) => Object.assign(button, { hidden: !count, textContent: text(`${count} more column${count > 1 ? "s" : ""}`) });
    say(left, edges.filter((edge) => edge.left < from - 1).length, (more) => `\u2190 ${more}`);
    say(right, edges.filter((edge) => edge.right > to + 1).length, (more) => `${more} \u2192`);
  }

  new ResizeObserver(countHidden).observe(box);
  return html("div", {}, html("div", { class: "more" }, left, right), box);
}

function costCharts(rows) {
  const series = (key) =>
    rows
      .map((row, index) => ({ name: row.name, number: index, xs: [row.report[key]], ys: [row.report.accuracy] }))
      .filter((each) => each.xs[0] !== null);
  const options = { span: [0, 1], fromZero: true, yText: (share) => percent(share, 0) };
  const measured = Object.keys(COSTS).filter((key) => series(key).length);
  const charts = measured.map((key) => chart(`Right, by ${COSTS[key]} in an episode`, series(key), options));
  return [html("div", { class: "charts" }, charts), legend(series("mean_frames"), { hasLines: false })];
}
