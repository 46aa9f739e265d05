// The table of calls: filtered, and a page at a time. The selected row has its details under it.

const PAGE_ROWS = 20;

function mountCalls(section, trace, address) {
  const [search, kind, table] = ["input", "select", "table"].map((tag) => section.querySelector(tag));
  const [body] = table.tBodies;
  const [earlier, later] = section.querySelectorAll("[data-page]");
  const kinds = {
    all: () => true,
    failed: (call) => call.failed,
    trouble: (call) => call.failed || call.involved || call.rival || call.took === null
      || call.clock === "unfinished",
    launches: (call) => call.kernel !== null,
    visible: (call) => trace.isVisible(call),
  };
  const callOf = new WeakMap();
  let matching = [];
  let first = 0;
  let lastSelected = null;

  function draw() {
    first = clamp(first, 0, Math.max(matching.length - PAGE_ROWS, 0));
    const page = matching.slice(first, first + PAGE_ROWS);
    const hadFocus = body.contains(document.activeElement);
    lastSelected = trace.selected ?? lastSelected;
    const rows = page.map((call) => rowOf(call, trace));
    rows.forEach((row, index) => callOf.set(row, page[index]));
    body.replaceChildren(...rows);
    labelCells(table);
    rows[page.indexOf(trace.selected)]?.after(detailsRow(trace, rows[0].cells.length));
    const entry = rows[page.indexOf(lastSelected)] ?? rows[0];
    entry?.setAttribute("tabindex", 0);
    if (hadFocus) entry?.focus({ preventScroll: true });
    const [from, to, all] = [first + 1, first + page.length, matching.length].map(formatNumber);
    const count = page.length ? `${from}–${to} of ${all}` : "none match";
    section.querySelector(".count").value = count + (trace.wholeRun ? " among the calls kept" : "");
    earlier.disabled = first === 0;
    later.disabled = first + PAGE_ROWS >= matching.length;
  }

  function filter(firstRow = null) {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    matching = trace.calls.filter((call) => kinds[kind.value](call) && hasWords(call, words));
    const moment = (trace.selected ?? trace.anchor)?.start ?? -Infinity;
    first = firstRow ?? matching.findLastIndex((each) => each.start <= moment) - PAGE_ROWS + 5;
    section.querySelector(".whole-run")?.replaceChildren(countInWholeRun(trace, kind.value, words));
    draw();
  }

  function choose(call) {
    trace.select(call);
    for (const row of [".details", "[aria-current]"]) body.querySelector(row)?.scrollIntoView({ block: "nearest" });
  }

  search.addEventListener("input", () => {
    address.remember({ search: search.value, row: null }, "search");
    filter();
  });
  kind.addEventListener("change", () => {
    address.remember({ show: kind.value === "all" ? null : kind.value, row: null }, `show ${kind.value}`);
    filter();
  });
  trace.addEventListener("range", () => {
    if (kind.value !== "visible") return;
    address.remember({ row: null });
    filter();
  });
  trace.addEventListener("select", () => {
    const at = matching.indexOf(trace.selected);
    if (at >= 0) first = clamp(first, at - PAGE_ROWS + 1, at);
    draw();
    address.remember({ row: first + 1 });
  });
  for (const button of [earlier, later]) {
    button.addEventListener("click", () => {
      first += PAGE_ROWS * Number(button.dataset.page);
      draw();
      address.remember({ row: first + 1 });
    });
  }
  body.addEventListener("click", ({ target }) => {
    const call = callOf.get(target.closest("tr"));
    if (call) choose(call === trace.selected ? null : call);
  });
  body.addEventListener("keydown", (event) => {
    const step = { ArrowUp: -1, ArrowDown: 1, Enter: 0 }[event.key];
    if (event.key === "Escape") trace.select(null);
    if (step === undefined || !callOf.has(event.target)) return;
    event.preventDefault();
    choose(matching[clamp(matching.indexOf(callOf.get(event.target)) + step, 0, matching.length - 1)]);
  });

  return () => {
    search.value = address.get("search") ?? "";
    kind.value = Object.hasOwn(kinds, address.get("show")) ? address.get("show") : "all";
    filter(address.number("row") && Math.floor(address.number("row")) - 1);
  };
}

function hasWords(call, words) {
  call.searchText ??= [call.api, call.kernel, call.result, call.job, call.item, call.site]
    .join("\n").toLowerCase();
  // A code is no text, or -5 would find -54 and img-5. It may be pasted from a message or the docs.
  return words.every((word) => {
    const code = word.match(/^\(?[-−](\d+)\)?[.,:]?$/)?.[1];
    return code ? call.code === -code : call.searchText.includes(word);
  });
}

// The totals know every call of a run, but only by its name and whether it failed.
function countInWholeRun({ wholeRun }, kind, words) {
  const count = {
    all: (total) => total.calls,
    failed: (total) => total.failures,
    launches: (total) => (total.kernel === null ? 0 : total.calls),
  }[kind];
  const named = wholeRun.filter((total) => hasWords(total, words));
  if (!count || !named.length) return "";
  const sum = named.reduce((sofar, total) => sofar + count(total), 0);
  const [one, many] = { failed: ["failed call", "failed calls"], launches: ["launch", "launches"] }[kind]
    ?? ["call", "calls"];
  return `The whole run has ${formatNumber(sum)} ${sum === 1 ? one : many}${words.length ? " of such a name" : ""}.`;
}

function rowOf(call, trace) {
  const number = (text) => element("td", { class: "n" }, text);
  const row = element(
    "tr", { tabindex: -1 },
    number(formatOffset(call.start, 1)),
    element("td", { class: "name" }, call.name),
    element("td", { class: "words" }, call.result),
    number(call.queue || ""),
    number(call.took === null || call.thread === null ? "" : formatDuration(call.took)),
    number(describeRun(call, true)),
    number(call.bytes ? formatBytes(call.bytes) : ""),
    number(call.items === null ? "" : formatNumber(call.items)),
    element("td", { class: "words" }, [call.job, call.item].filter(Boolean).join(": ")),
    element("td", { class: "words", title: call.site ?? "" }, call.site?.split(" (via ")[0].split("/").at(-1) ?? ""),
  );
  row.classList.toggle("failed", Boolean(call.failed));
  row.classList.toggle("suspected", Boolean(call.rank || call.rival));
  if (call === trace.selected) row.setAttribute("aria-current", "true");
  return row;
}

function detailsRow(trace, columns) {
  const details = element("div", { class: "selected" }, ...describeSelected(trace));
  return element("tr", { class: "details" }, element("td", { colspan: columns }, details));
}
