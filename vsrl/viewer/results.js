// The table of evaluations, and their accuracy against what they spent.

const COSTS = { mean_frames: "frames", mean_tokens: "tokens", mean_seconds: "seconds" };

function resultsView(overview) {
  const sets = overview.sets.map((set, number) => ({ ...set, number, key: setKey(set), name: setName(overview, set) }));
  const scored = sets.filter((set) => set.report);
  if (!scored.length) return null;
  const table = html("div");
  const columns = [...new Set(scored.flatMap((set) => Object.keys(set.report.breakdowns)))];
  const [baseline, breakdown] = ["baseline", "breakdown"].map((key) => select(key, (event) => go({ [key]: event.target.value })));
  follow(() => {
    offer(baseline, scored.map((set) => [set.key, set.name]), inAddress("baseline"));
    offer(breakdown, [...columns.map((name) => [name, name]), ["", "nothing"]], inAddress("breakdown"));
    table.replaceChildren(...resultsTable(scored, scored[baseline.selectedIndex].number, breakdown.value));
  });
  const controls = [labelled("Break down by", breakdown), scored.length > 1 && labelled("Gain over", baseline)];
  const note = scored.some((set) => set.isFinal) && html("div", { class: "dim" }, "\u2605 marks the final policy.");
  return html("div", {}, html("div", { class: "controls" }, controls), table, note, costCharts(scored));
}

function resultsTable(sets, baseline, breakdown) {
  const keys = (of) => [...new Set(sets.flatMap((set) => Object.keys(of(set.report) ?? {})))];
  const share = (value) => ((value ?? null) === null ? "" : percent(value));
  const amount = (value, digits) => value?.toFixed(digits) ?? "";
  const points = (gain) => (gain < 0 ? "" : "+") + (100 * gain).toFixed(1);
  const gain = (paired) =>
    paired && `${points(paired.gain)} (${paired.ci95.map(points).join(" to ")})${paired.differences.length ? " *" : ""}`;
  const differs = (key) => sets.some(({ report }) => (report[key] ?? report.accuracy) !== report.accuracy);
  const optional = (name, key) => (differs(key) ? [[name, (set) => share(set.report[key])]] : []);
  const columns = [
    ["", (set) => set.name],
    ["right", (set) => html("b", {}, percent(set.report.accuracy))],
    ["95% interval", (set) => set.report.ci95.map((end) => percent(end, 0)).join(" to ")],
    ...optional("strict", "strict_accuracy"),
    ...optional("with the judge", "judged_accuracy"),
    ...(sets.length > 1 ? [["paired gain, points", (set) => gain(set.gains[baseline])]] : []),
    ...keys((report) => report.metrics).map((name) => [name, (set) => share(set.report.metrics[name])]),
    ...keys((report) => report.breakdowns[breakdown]).map((name) => [
      name,
      (set) => share(set.report.breakdowns[breakdown]?.[name]?.accuracy),
    ]),
    ["tasks scored", (set) => set.report.scored],
    ["failed", (set) => set.report.failed],
    ...(sets.some((set) => set.report.seen) ? [["trained on", (set) => set.report.seen]] : []),
    ["calls", (set) => amount(set.report.mean_tool_calls, 1)],
    ...Object.entries(COSTS).map(([key, name]) => [name, (set) => amount(set.report[key], name === "tokens" ? 0 : 1)]),
  ];
  const row = (set) => html("tr", {}, columns.map(([, cell]) => html("td", {}, cell(set))));
  const notHeldOut = sets.filter((set) => set.report.held_out === false);
  const differing = sets.filter((set) => set.gains[baseline]?.differences.length);
  const warning = (set) => `* The protocol of ${set.name} differs, in ${set.gains[baseline].differences.join(", ")}.`;
  return [
    html("div", { class: "scrolls" }, html("table", {}, html("tr", {}, columns.map(([name]) => html("th", {}, name))), sets.map(row))),
    ...notHeldOut.map((set) => html("div", { class: "warning" }, `${set.name} is only of footage that its policy was trained on.`)),
    ...differing.map((set) => html("div", { class: "warning" }, warning(set))),
  ];
}

function costCharts(sets) {
  const series = (key) =>
    sets
      .map((set, index) => ({ name: set.name, number: index, xs: [set.report[key]], ys: [set.report.accuracy] }))
      .filter((each) => each.xs[0] !== null);
  const options = { span: [0, 1], fromZero: true, yText: (share) => percent(share, 0) };
  const measured = Object.keys(COSTS).filter((key) => series(key).length);
  const charts = measured.map((key) => chart(`Right, by ${COSTS[key]} in an episode`, series(key), options));
  return [html("div", { class: "charts" }, charts), legend(series("mean_frames"), { hasLines: false })];
}
