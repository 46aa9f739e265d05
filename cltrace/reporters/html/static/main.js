// Shows the view that the address names, and draws it when it is first shown.

const pageData = JSON.parse(document.getElementById("data").textContent);
const articles = [...document.querySelectorAll("article")];
const mounted = new Set();

function showView(index) {
  const [article, view] = [articles[index], pageData.views[index]];
  for (const each of articles) each.hidden = each !== article;
  for (const chip of document.querySelectorAll(".chip")) {
    if (chip.hash === `#${view.id}`) chip.setAttribute("aria-current", "true");
    else chip.removeAttribute("aria-current");
  }
  if (!mounted.has(index)) {
    mounted.add(index);
    const trace = new Trace(pageData, view);
    mountTimeline(article.querySelector(".timeline"), trace);
    mountMemory(article.querySelector(".memory"), trace);
    mountSizes(article.querySelector(".sizes"), view.sizes);
    mountCalls(article.querySelector(".calls"), trace);
  }
  article.dispatchEvent(new Event("shown"));
}

function viewNamedBy(hash) {
  return hash ? pageData.views.findIndex((view) => hash === `#${view.id}`) : 0;
}

function goTo(hash) {
  const index = viewNamedBy(hash);
  if (index < 0) return; // a section's anchor, which the browser scrolls to
  showView(index);
  articles[index].focus({ preventScroll: true });
  scrollTo(0, 0);
}

if (articles.length) {
  showView(Math.max(viewNamedBy(location.hash), 0));
  addEventListener("hashchange", () => goTo(location.hash));
  addEventListener("click", ({ target }) => {
    if (location.hash && target.closest("a")?.hash === location.hash) goTo(location.hash);
  });
}
