// What the page shows is kept in its address, so that a reload, a copy and Back all give the same view.

const views = [];

const inAddress = (key, otherwise) => new URLSearchParams(location.hash.slice(1)).get(key) ?? otherwise;

// Typing and stepping pass `replace`, or Back would have to undo each key.
function go(changes, { replace = false } = {}) {
  const state = new URLSearchParams(location.hash.slice(1));
  for (const [key, value] of Object.entries(changes)) state.set(key, value);
  history[replace ? "replaceState" : "pushState"](null, "", `#${state}`);
  drawViews();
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
