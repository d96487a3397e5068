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

// Each option is a value and its text.
function select(id, options, onchange, chosen = options[0][0]) {
  const node = html("select", { id, onchange }, options.map(([value, text]) => html("option", { value }, text)));
  node.value = chosen;
  return node;
}

const percent = (share, digits = 1) => `${(100 * share).toFixed(digits)}%`;

const seconds = (time) => `${+time.toFixed(2)}s`;

const setName = (overview, set) => (overview.runs.length > 1 ? `${overview.runs[set.run].name}: ` : "") + set.name;
