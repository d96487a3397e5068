// Building the page. Text is only ever appended as text, never parsed as HTML.

const parsed = new Map();

function data(id) {
  if (!parsed.has(id)) parsed.set(id, JSON.parse(document.getElementById(id).textContent));
  return parsed.get(id);
}

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children.flat(2).filter((child) => child !== null && child !== undefined && child !== false));
  return node;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const labelled = (text, control) => html("label", {}, `${text} `, control);

const select = (id, onchange) => html("select", { id, onchange, autocomplete: "off" });

// Each option is a value and its text. A value that is not among them gives way to the first.
function offer(node, options, chosen) {
  const isSame = node.length === options.length && options.every(([value], index) => node[index].value === value);
  if (!isSame) node.replaceChildren(...options.map(([value]) => html("option", { value })));
  options.forEach(([, text], index) => (node[index].text = text));
  node.value = options.some(([value]) => value === chosen) ? chosen : options[0][0];
  return node.value;
}

const percent = (share, digits = 1) => `${(100 * share).toFixed(digits)}%`;

const seconds = (time) => `${+time.toFixed(2)}s`;

function setName(overview, set) {
  const name = set.title ? `${set.title} (${set.name})` : set.name;
  return (overview.runs.length > 1 ? `${overview.runs[set.run].name}: ` : "") + name + (set.isFinal ? " \u2605" : "");
}

// It stays the same when the page is written again with more sets.
const setKey = (set) => (set.run ? `2:${set.name}` : set.name);
