// What the page shows is kept in its address, so that a reload, a copy and Back all give the same view.

const views = [];

const inAddress = (key, otherwise) => new URLSearchParams(location.hash.slice(1)).get(key) ?? otherwise;

// Typing and stepping pass `replace`, or Back would have to undo each key.
function go(changes, { replace = false } = {}) {
  setAddress(changes, replace);
  drawViews();
}

// A value of null takes its key out.
function setAddress(changes, replace) {
  const state = new URLSearchParams(location.hash.slice(1));
  for (const [key, value] of Object.entries(changes)) value === null ? state.delete(key) : state.set(key, value);
  history[replace ? "replaceState" : "pushState"](null, "", `#${state}`);
}

// A choice that is no longer on offer leaves the address too, or it would come back unasked.
function offerFromAddress(control, options) {
  const value = offer(control, options, inAddress(control.id, ""));
  if (value !== inAddress(control.id, value)) setAddress({ [control.id]: value }, true);
}

const drawViews = () => views.forEach((draw) => draw());

// `draw` makes the controls and the content follow the address.
function follow(draw) {
  views.push(draw);
  draw();
}

// A browser restores controls by itself, and tells nobody.
addEventListener("pageshow", () => setTimeout(drawViews));
addEventListener("popstate", drawViews);
addEventListener("hashchange", drawViews);
