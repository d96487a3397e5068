// Choosing episodes. Only a page of the list is in the document at a time, so that thousands stay quick.

const ROWS_IN_A_PAGE = 100;
const CHOICES = ["set", "beside", "family", "calls", "outcome"];
const MOVES = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity };

const isRight = (episode) => episode.outcome === "right";
const isNotRight = (episode) => ["wrong", "no answer"].includes(episode.outcome);  // one that failed is neither
const hasOutcome = (name) => [name, name, (episode) => episode.outcome === name];
// Each has its value, its text, and a test of an episode and its twin in the other set.
const OUTCOMES = [
  ["", "all", () => true],
  hasOutcome("right"),
  ["not right", "not right", isNotRight],
  ...["wrong", "no answer", "failed", "not scored"].map(hasOutcome),
  ...ENDINGS.map(({ name, test }) => [name, name, test]),
];
const changes = (name, other) => [
  ["gained", `right only in ${name}`, (episode, twin) => twin && isRight(episode) && isNotRight(twin)],
  ["lost", `right only in ${other}`, (episode, twin) => twin && isNotRight(episode) && isRight(twin)],
  ["differs", "right in only one", (episode, twin) => twin && ((isRight(episode) && isNotRight(twin)) || (isNotRight(episode) && isRight(twin)))],
];

// By the tools of the whole page, so that one which a set never calls is on offer there too.
const callKinds = (tools) => [
  ["", "any", () => true],
  ...tools.map((tool) => [`with ${tool}`, `with ${tool}`, ({ calls }) => calls.includes(tool)]),
  ...tools.map((tool) => [`without ${tool}`, `without ${tool}`, ({ calls, failure }) => !failure && !calls.includes(tool)]),
  ["none", "no good call", ({ calls, failure }) => !failure && !calls.length],
  ["refused", "a refused turn", ({ steps }) => steps.some((step) => step.error)],
];

// Each kind is offered with the number of these episodes that it has. Returns those of the chosen kind.
function filterBy(control, kinds, episodes, twinOf) {
  const groups = kinds.map(([, , test]) => episodes.filter((episode) => test(episode, twinOf(episode))));
  offerFromAddress(control, kinds.map(([value, text], index) => [value, `${text} (${groups[index].length})`]));
  return groups[control.selectedIndex];
}

// Ids may be mere row numbers, so a twin must also ask the same of the same video.
function twinFinder(others) {
  const byTask = new Map(others.map((other) => [other.task, other]));
  const byId = new Map(others.map((other) => [`${other.task} ${other.id}`, other]));
  return (episode) => byId.get(`${episode.task} ${episode.id}`) ?? byTask.get(episode.task);
}

// At first, a run shows its final policy, or else its best evaluation.
function firstShown(overview, run) {
  const report = (set) => overview.results.find((row) => overview.sets[row.set] === set)?.report;
  const merit = (set) => (set.isFinal ? 2 : (report(set)?.accuracy ?? -1));
  const best = overview.sets.filter((set) => set.run === run).sort((a, b) => merit(b) - merit(a))[0];
  return best ? setKey(best) : "";
}

const searchedText = ({ id, question, said, answer, truth, failure, calls, steps }) =>
  [id, question, said, answer, truth, failure, ...calls, ...steps.map((step) => step.action)].join("\n").toLowerCase();

function episodeBrowser(overview) {
  if (!overview.sets.length) return null;
  const names = new Map(overview.sets.map((set) => [setKey(set), setName(overview, set)]));
  const episodesOf = (key) => (key ? data(`episodes-${[...names.keys()].indexOf(key)}`) : []);
  let matches = [];
  let current = 0;  // or -1, if the address names an episode that is not among the matches

  // The open episode stays open if it still matches, and otherwise the first one opens.
  function narrow(choice, options) {
    go({ ...choice, episode: matches[current]?.id ?? null }, options);
    setAddress({ set: set.value, episode: matches[Math.max(current, 0)]?.id ?? null }, true);
    if (current < 0) drawViews();
  }

  function choose(place, options) {
    go({ set: set.value, episode: matches[Math.max(Math.min(place, matches.length - 1), 0)].id }, options);
    if (detail.getBoundingClientRect().top < stepper.offsetHeight) detail.scrollIntoView();
  }

  const control = (key) => select(key, (event) => narrow({ [key]: event.target.value }));
  const [set, beside, family, calls, outcome] = CHOICES.map(control);
  const oninput = () => narrow({ search: search.value }, { replace: true });
  const search = html("input", { id: "search", type: "search", autocomplete: "off", oninput });
  const mover = (text, target) => html("button", { onclick: () => choose(target(), { replace: true }) }, text);
  const firstOfPage = () => Math.max(current - (current % ROWS_IN_A_PAGE), 0);
  const [previous, next] = [mover("Previous", () => current - 1), mover("Next", () => current + 1)];
  const earlier = mover(`Previous ${ROWS_IN_A_PAGE}`, () => firstOfPage() - ROWS_IN_A_PAGE);
  const later = mover(`Next ${ROWS_IN_A_PAGE}`, () => firstOfPage() + ROWS_IN_A_PAGE);
  const count = html("span", { id: "count", class: "dim" });
  const stepper = html("div", { class: "controls stepper" }, previous, next, count, earlier, later);
  const list = html("div", { class: "list", onkeydown });
  const detail = html("div", { id: "detail", class: "columns" });

  function onkeydown(event) {
    if (!(event.key in MOVES) || event.altKey || !matches.length) return;
    event.preventDefault();
    const focused = [...list.children].indexOf(document.activeElement);
    choose((focused < 0 ? current : firstOfPage() + focused) + MOVES[event.key], { replace: true });
  }

  function draw() {
    const episodes = episodesOf(offer(set, [...names], inAddress("set", firstShown(overview, 0))));
    const twinOf = twinFinder(episodesOf(offer(beside, [["", "nothing"], ...names], inAddress("beside", firstShown(overview, 1)))));
    const families = [...new Set(episodes.map((episode) => episode.family))].filter(Boolean).sort();
    offerFromAddress(family, [["", "all"], ...families.map((name) => [name, name])]);
    if (search.value !== inAddress("search", "")) search.value = inAddress("search", "");

    const words = search.value.toLowerCase();
    const inFamily = episodes.filter((episode) => ["", episode.family].includes(family.value));
    const found = words ? inFamily.filter((episode) => searchedText(episode).includes(words)) : inFamily;
    const kinds = [...OUTCOMES, ...(beside.value ? changes(names.get(set.value), names.get(beside.value)) : [])];
    matches = filterBy(outcome, kinds, filterBy(calls, callKinds(overview.tools), found, twinOf), twinOf);
    const wanted = inAddress("episode");
    const hasSet = names.has(inAddress("set", set.value));
    current = !hasSet ? -1 : wanted ? matches.findIndex(({ id }) => id === wanted) : 0;

    drawList(twinOf);
    const episode = matches[current];
    const shown = episode ? [episodeView(episode, names.get(set.value))] : [];
    if (episode && beside.value) shown.push(episodeView(twinOf(episode), names.get(beside.value)));
    detail.replaceChildren(...(current < 0 ? [html("p", { class: "warning", role: "alert" }, whyNotShown(episodes, wanted))] : shown));
  }

  function whyNotShown(episodes, id) {
    if (!names.has(inAddress("set", set.value))) return `The address names the set "${inAddress("set")}", which is not in this page.`;
    const why = episodes.some((episode) => episode.id === id) ? "the filters leave out" : `is not in ${names.get(set.value)}`;
    return `The address names the episode "${id}", which ${why}.`;
  }

  function drawList(twinOf) {
    const first = firstOfPage();
    const page = matches.slice(first, first + ROWS_IN_A_PAGE);
    const mark = (episode, side) => fill(outcomeMark(episode), { title: names.get(side.value) }, []);
    // Only the current row is a stop for the Tab key. The arrow keys reach the others.
    const row = (episode, index) =>
      html(
        "button",
        { onclick: () => choose(first + index), "aria-current": first + index === current, tabindex: first + index === Math.max(current, 0) ? 0 : -1 },
        html("div", { class: "dim" }, mark(episode, set), twinOf(episode) && mark(twinOf(episode), beside), episode.id),
        html("div", {}, episode.question),
        html("div", { class: "dim calls" }, endingsOf(episode).map(({ name }) => html("b", { class: "warning" }, name)), episode.calls.join(", ") || "no good call"),
      );
    const hadFocus = list.contains(document.activeElement);
    list.replaceChildren(...page.map(row));
    const chosen = list.children[current - first];
    if (hadFocus) chosen?.focus({ preventScroll: true });
    requestAnimationFrame(() => chosen && keepInView(chosen, list));
    count.textContent = page.length ? `${current + 1 || "none"} of ${matches.length}` : "No episode matches.";
    previous.disabled = current <= 0;
    next.disabled = current + 1 >= matches.length;
    earlier.disabled = first === 0;
    later.disabled = first + ROWS_IN_A_PAGE >= matches.length;
    earlier.hidden = later.hidden = matches.length <= ROWS_IN_A_PAGE;
  }

  follow(draw);
  const controls = { "Checkpoint or set": set, beside, Family: family, Calls: calls, Outcome: outcome, Text: search };
  return html(
    "div",
    {},
    html("div", { class: "controls" }, Object.entries(controls).map((pair) => labelled(...pair))),
    stepper,
    html("div", { class: "browser" }, list, detail),
  );
}

// The list scrolls, and the page stays where it is.
function keepInView(row, list) {
  list.scrollTop = Math.min(Math.max(list.scrollTop, row.offsetTop + row.offsetHeight - list.clientHeight), row.offsetTop);
}
