// One episode: its verdict and rewards, where it looked, and each turn.

// The limits that can end an episode.
const ENDINGS = [
  { name: "cut off", test: (episode) => episode.isCutOff, why: "This turn was cut off at the limit on its tokens." },
  { name: "out of steps", test: (episode) => episode.stop === "budget", why: "It called a tool when its budget was spent." },
  { name: "out of context", test: (episode) => episode.stop === "context", why: "The prompt does not fit in the context." },
];

const endingsOf = (episode) => ENDINGS.filter(({ test }) => test(episode));

function outcomeMark({ outcome, confidence }) {
  return html("b", { class: outcome.replace(" ", "-") }, confidence === null ? outcome : `${percent(confidence, 0)} sure`);
}

// The grader's reading leaves out words that tell it nothing, so it is shown only beside what was said.
function verdict(episode) {
  const { said, answer, truth } = episode;
  const bare = (text) => text.toLowerCase().replace(/[.!]+$/, "");
  const entry = (name, text) => [html("dt", {}, name), html("dd", { class: "text" }, text)];
  const notes = [...endingsOf(episode).map(({ name }) => name), ...(episode.isSeen ? ["on footage that the policy was trained on"] : [])];
  const isReadOtherwise = said && (answer === null ? truth !== null : bare(answer) !== bare(said));
  return html(
    "dl",
    { class: "verdict" },
    entry(episode.confidence === null ? "Outcome" : "Confidence", [outcomeMark(episode), ...notes.map((note) => `, ${note}`)]),
    entry("Answer", said || html("i", {}, "none")),
    isReadOtherwise ? entry("Read as", answer ?? html("i", {}, "no one answer")) : null,
    truth && entry("Truth", truth),
  );
}

function episodeView(episode, title) {
  if (!episode) return html("article", {}, html("h3", {}, title), html("p", { class: "dim" }, "It has no such task."));
  const rewards = Object.entries(episode.rewards).filter(([, value]) => value !== null);
  const turn = (step) => [html("div", { class: "text policy" }, step.action), ...shown(step, episode)];
  return html(
    "article",
    { tabindex: 0, "aria-label": `${title}: ${episode.id}` },
    html("h3", {}, `${title}: ${episode.id}`),
    verdict(episode),
    html("div", { class: "rewards" }, rewards.map(([name, value]) => html("span", {}, `${name} ${+value.toFixed(2)}`))),
    episode.duration ? timeline(episode) : null,
    episode.opening.text ? shown(episode.opening, episode) : html("div", { class: "text" }, episode.question),
    episode.steps.map(turn),
    episode.failure && html("div", { class: "text error" }, episode.failure),
    endingsOf(episode).map(({ why }) => html("div", { class: "text error" }, why)),
    evidenceView(episode),  // last, or it would pass for something that the policy was shown
  );
}

const spanText = ({ start, end }) => (start === end ? seconds(start) : `${seconds(start)} to ${seconds(end)}`);

function evidenceView({ evidence, missed }) {
  if (!evidence.length) return null;
  const text = `The evidence is at ${evidence.map(spanText).join(" and ")}.${missed.length ? " The policy never saw this:" : ""}`;
  const frames = missed.map((frame) => frameView(frame, evidence, "not shown to the policy"));
  return html("div", { class: "truth" }, html("div", { class: "text" }, text), html("div", { class: "frames" }, frames));
}

function timeline(episode) {
  const share = (time) => Math.min(Math.max(time / episode.duration, 0), 1);
  const mark = (kind) => ([start, end]) =>
    html("i", {
      class: kind,
      title: spanText({ start, end }),
      style: `left: ${percent(share(start), 2)}; width: ${percent(share(end) - share(start), 2)}`,
    });
  const evidence = episode.evidence.map(({ start, end }) => [start, end]);
  const lane = (name, spans) => [name, html("div", { class: "lane" }, evidence.map(mark("evidence")), spans.map(mark("look")))];
  const overview = episode.opening.frames.filter(({ time }) => time !== null).map(({ time }) => [time, time]);
  const calls = episode.steps.map((step, index) => (step.spans.length ? lane(`${index + 1}. ${step.tool}`, step.spans) : []));
  const ends = ["0s", evidence.length ? "evidence is green" : "", seconds(episode.duration)];
  const scale = ["", html("div", { class: "ends" }, ends.map((text) => html("span", {}, text)))];
  const rows = [lane("overview", overview), ...calls, scale].filter((row) => row.length);
  return html("div", { class: "timeline" }, rows.map(([name, content]) => [html("span", {}, name), content]));
}

function shown({ frames, text, error }, episode) {
  return [
    html("div", { class: "frames" }, frames.map((frame) => frameView(frame, episode.evidence))),
    text && html("div", { class: error ? "text error" : "text" }, text),
  ];
}

function frameView({ time, region, size, blank, picture }, evidence, note) {
  const caption = [time === null ? "picture" : seconds(time), region && "zoomed", blank && "blanked", note].filter(Boolean).join(", ");
  const style = `width: ${Math.min(size, 384)}px`;
  if (picture === null) return html("figure", { style }, caption, html("div", { class: "frame absent" }, "not in the page"));
  const block = data("overview").picturesInABlock;
  const src = `data:image/jpeg;base64,${data(`pictures-${Math.floor(picture / block)}`)[picture % block]}`;
  const [left, top, right, bottom] = region ?? [0, 0, 1, 1];
  const [across, down] = [(x) => percent(x / (right - left)), (y) => percent(y / (bottom - top))];
  const box = ({ box: [x0, y0, x1, y1] }) =>
    html("div", {
      class: "box",
      title: "evidence, which the policy is not shown",
      style: `left: ${across(x0 - left)}; top: ${down(y0 - top)}; width: ${across(x1 - x0)}; height: ${down(y1 - y0)}`,
    });
  const inView = evidence.filter((item) => item.box && !blank && time !== null && item.start <= time && time < Math.max(item.end, item.start + 0.05));
  return html("figure", { style }, caption, html("div", { class: "frame" }, html("img", { src, alt: caption }), inView.map(box)));
}
