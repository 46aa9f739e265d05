// Shows the view that the address names, and draws it when it is first shown.

const pageData = JSON.parse(document.getElementById("data").textContent);
const articles = [...document.querySelectorAll("article")];
const missing = document.getElementById("missing");
const sections = [...document.querySelectorAll("main > section[id]:not(#missing)")];
const firstTitle = document.title;
const address = new Address();
const restorers = new Map();

// Each part returns a function that makes it show what the address says.
function mount(article, view) {
  const trace = new Trace(pageData, view, address);
  const part = (name) => article.querySelector(`section.${name}`);
  return [
    () => trace.restore(),
    mountTimeline(part("timeline"), trace),
    mountMemory(part("memory"), trace, address),
    mountSizes(part("sizes"), view.sizes, address),
    mountCalls(part("calls"), trace, address),
  ];
}

// As for --incident, the start of an id is enough.
function indexOfView(name) {
  const found = pageData.views.filter((view) => view.id.startsWith(name.toLowerCase()));
  return name === "" ? 0 : found.length === 1 ? pageData.views.indexOf(found[0]) : -1;
}

function show({ detail: { isNew } }) {
  const bareSection = sections.find((each) => each.id === address.view);
  const index = bareSection ? 0 : indexOfView(address.view);
  const [article, view] = [articles[index], pageData.views[index]];
  missing.hidden = index >= 0;
  for (const name of missing.querySelectorAll(".asked")) name.textContent = address.view.slice(0, 80);
  for (const each of articles) each.hidden = each !== article;
  document.title = index < 0 ? "Not in this report · cltrace" : article?.dataset.title ?? firstTitle;
  for (const chip of document.querySelectorAll(".chip")) {
    chip.ariaCurrent = chip.hash === `#${view?.id}` ? "true" : null;
  }
  if (view) {
    address.view = view.id;
    if (!restorers.has(view)) restorers.set(view, mount(article, view));
    for (const restore of restorers.get(view)) restore();
  }
  linkSections();
  if (address.get("race") && article) {
    const detail = address.get("race");
    address.remember({ race: null });
    article.dispatchEvent(new CustomEvent("race", { detail }));
    return;
  }
  if (!isNew) return;
  const section = bareSection ?? sections.find((each) => each.id === address.get("at"));
  (section ?? article)?.focus({ preventScroll: true });
  if (section) section.scrollIntoView();
  else scrollTo(0, 0);
}

// A link to a section below the views keeps the view as it is.
function linkSections() {
  for (const link of document.querySelectorAll("a[data-section]")) {
    link.setAttribute("href", address.hashWith({ at: link.dataset.section }));
  }
}

for (const section of sections) section.tabIndex = -1;
for (const table of document.querySelectorAll("table")) labelCells(table);
address.addEventListener("arrive", show);
address.addEventListener("change", linkSections);
address.arrive();
