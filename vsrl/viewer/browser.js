// Choosing episodes. Only a page of the list is in the document at a time, so that thousands stay quick.

const ROWS_IN_A_PAGE = 100;
const OUTCOMES = ["right", "wrong", "no answer", "failed", "not scored"];

function episodeBrowser(overview) {
  if (!overview.sets.length) return null;
  const names = overview.sets.map((set, number) => [number, setName(overview, set)]);
  const episodesOf = (control) => (control.value === "" ? [] : data(`episodes-${control.value}`));
  let [matches, others, current] = [[], new Map(), 0];

  function changeSets() {
    others = new Map(episodesOf(beside).map((episode) => [episode.id, episode]));
    const families = [...new Set(episodesOf(set).map((episode) => episode.family))].filter(Boolean).sort();
    const kept = families.includes(family.value) ? family.value : "";
    family.replaceChildren(...["", ...families].map((value) => html("option", { value }, value || "all")));
    family.value = kept;
    filter();
  }

  function filter() {
    const words = search.value.toLowerCase();
    const differs = ({ id, outcome }) => others.has(id) && (others.get(id).outcome === "right") !== (outcome === "right");
    const before = matches[current]?.id;
    matches = episodesOf(set).filter(
      (episode) =>
        ["", episode.family].includes(family.value) &&
        (outcome.value === "differs" ? differs(episode) : ["", episode.outcome].includes(outcome.value)) &&
        `${episode.id} ${episode.question}`.toLowerCase().includes(words),
    );
    choose(Math.max(matches.findIndex(({ id }) => id === before), 0));
  }

  function choose(place) {
    current = Math.max(Math.min(place, matches.length - 1), 0);
    const first = current - (current % ROWS_IN_A_PAGE);
    const page = matches.slice(first, first + ROWS_IN_A_PAGE);
    const hadFocus = list.contains(document.activeElement);
    list.replaceChildren(...page.map((episode, index) => row(episode, first + index)));
    if (hadFocus) list.children[current - first]?.focus();
    count.textContent = page.length ? `${first + 1} to ${first + page.length} of ${matches.length}` : "No episode matches.";
    [back.disabled, on.disabled] = [first === 0, first + ROWS_IN_A_PAGE >= matches.length];
    const episode = matches[current];
    const views = episode ? [episodeView(episode, names[set.value][1])] : [];
    if (episode && beside.value !== "") views.push(episodeView(others.get(episode.id), names[beside.value][1]));
    detail.replaceChildren(...views);
  }

  const row = (episode, place) =>
    html(
      "button",
      { onclick: () => choose(place), "aria-current": place === current },
      html("div", { class: "dim" }, outcomeMark(episode), others.has(episode.id) && outcomeMark(others.get(episode.id)), episode.id),
      html("div", {}, episode.question),
    );

  function onkeydown(event) {
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!move) return;
    event.preventDefault();
    choose(current + move);
  }

  // At first, each run shows its best evaluation.
  const best = (run) =>
    overview.sets
      .map((each, number) => ({ number, run: each.run, accuracy: each.report?.accuracy ?? -1 }))
      .filter((each) => each.run === run)
      .sort((a, b) => b.accuracy - a.accuracy)[0]?.number;
  const set = select("set", names, changeSets, best(0) ?? 0);
  const beside = select("beside", [["", "nothing"], ...names], changeSets, best(1) ?? "");
  const family = select("family", [["", "all"]], filter);
  const outcome = select("outcome", [["", "all"], ...OUTCOMES.map((each) => [each, each]), ["differs", "right in only one"]], filter);
  const search = html("input", { id: "search", type: "search", oninput: filter });
  const [back, on] = [-1, 1].map((way) =>
    html("button", { onclick: () => choose(current + way * ROWS_IN_A_PAGE - (current % ROWS_IN_A_PAGE)) }, way < 0 ? "Back" : "Next"),
  );
  const count = html("span", { id: "count", class: "dim" });
  const list = html("div", { class: "list", onkeydown });
  const detail = html("div", { id: "detail", class: "columns" });
  changeSets();
  const controls = { "Checkpoint or set": set, beside, Family: family, Outcome: outcome, Text: search };
  return html(
    "div",
    {},
    html("div", { class: "controls" }, Object.entries(controls).map((pair) => labelled(...pair))),
    html("div", { class: "browser" }, html("div", {}, list, html("div", { class: "controls" }, back, on, count)), detail),
  );
}
