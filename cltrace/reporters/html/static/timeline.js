// The timeline's controls: its buttons and keys.

const PANEL_GAP = 10;

function mountTimeline(section, trace) {
  const canvas = section.querySelector("canvas");
  const painter = new Painter(canvas, trace);
  const paint = () => canvas.clientWidth && painter.paint();
  const redraw = () => {
    const [from, to] = trace.range;
    const ends = [from, to].map((time) => formatOffset(time, (to - from) / 10)).join(" to ");
    section.querySelector(".range").value = `${ends}, from the ${trace.incident ? "incident" : "start"}`;
    paint();
  };
  trace.addEventListener("range", redraw);
  const panel = section.querySelector(".selected");
  const describe = () => {
    panel.replaceChildren(...describeSelected(trace));
    section.classList.toggle("tall", painter.height + panel.offsetHeight + 3 * PANEL_GAP > innerHeight);
  };
  trace.addEventListener("select", () => {
    describe();
    paint();
    if (document.activeElement === canvas && panel.hasChildNodes()) bringIntoSight(canvas, panel, painter);
  });
  const showRace = (id) => {
    const pair = trace.races.get(id);
    canvas.focus({ preventScroll: true });
    section.scrollIntoView();
    if (!pair) return;
    trace.show(frameOfRace(pair));
    trace.select(pair[1]);
  };
  section.closest("article").addEventListener("race", ({ detail }) => showRace(detail));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", paint);
  onResize(canvas, redraw);

  const zooms = {
    in: () => trace.zoom(0.5),
    out: () => trace.zoom(2),
    incident: () => trace.show(trace.home),
    all: () => trace.show(trace.whole),
  };
  for (const button of section.querySelectorAll("[data-zoom]")) {
    button.addEventListener("click", zooms[button.dataset.zoom]);
  }
  for (const button of section.closest("article").querySelectorAll("[data-race]")) {
    button.addEventListener("click", () => showRace(button.dataset.race));
  }
  followKeys(canvas, trace, zooms);
  followPointer(canvas, trace, painter);
  return () => {
    redraw();
    describe();
  };
}

// By the least that shows the timeline and the details, or of a tall one, what is selected.
function bringIntoSight(canvas, panel, painter) {
  const { top, height } = canvas.getBoundingClientRect();
  const [from, to] = canvas.closest(".tall") ? painter.extentOfSelected() : [0, height];
  const hidden = top + to + panel.offsetHeight + 2 * PANEL_GAP - innerHeight;
  scrollBy(0, Math.max(hidden, Math.min(top + from - PANEL_GAP, 0)));
}

function followKeys(canvas, trace, zooms) {
  const pan = (share) => () => trace.pan((trace.range[1] - trace.range[0]) * share);
  const step = (by) => () => trace.select(trace.selected
    ? trace.calls[trace.calls.indexOf(trace.selected) + by] ?? trace.selected : trace.anchor);
  const events = trace.driverEvents;
  const nextEvent = () => trace.select(null, events[(events.indexOf(trace.selectedEvent) + 1) % events.length]);
  const actions = {
    "+": zooms.in, "=": zooms.in, "-": zooms.out, 0: zooms.all, Home: zooms.incident,
    ArrowLeft: pan(-0.2), ArrowRight: pan(0.2), ArrowUp: step(-1), ArrowDown: step(1),
    Escape: () => trace.select(null), ...(events.length ? { d: nextEvent } : {}),
  };
  canvas.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !actions[event.key]) return;
    event.preventDefault();
    actions[event.key]();
  });
}
