// The details of what is selected: a call, or a driver event.

function describeSelected(trace) {
  const close = element("button", { class: "close", "aria-label": "Close the details" });
  close.addEventListener("click", () => trace.select(null));
  if (trace.selected) return [...describeCall(trace), close];
  if (!trace.selectedEvent) return [];
  const article = document.querySelector("article:not([hidden])");
  return [article.querySelectorAll("template.event")[trace.selectedEvent.index].content.cloneNode(true), close];
}

function describeCall({ selected: call, wallMs }) {
  if (!call) return [];
  const facts = {
    Result: call.result + (call.code && !call.result.includes(call.code) ? ` (${call.code})` : ""),
    Suspect: call.rank && `rank ${call.rank}`,
    "Races with": call.rival && `${call.rival.name} on queue ${call.rival.queue}`,
    Began: new Date(wallMs + call.start / 1000).toJSON()?.replace("T", " ").replace("Z", " UTC"),
    "On the host": call.took !== null && call.thread !== null && formatDuration(call.took),
    Ran: describeRun(call, false),
    Bytes: call.bytes && formatBytes(call.bytes),
    "Global size": call.global,
    "Local size": call.local,
    Job: call.job && call.job + (call.jobSize === null ? "" : `, size ${formatNumber(call.jobSize)}`),
    Item: call.item,
    Thread: call.thread,
    Queue: call.queue,
    Device: call.device,
    Site: call.site,
  };
  const entries = Object.entries(facts).filter(([, value]) => value).map(([name, value]) =>
    element("div", {}, element("dt", {}, name), element("dd", {}, value)));
  const title = call.kernel ? `${call.kernel} (${call.api})` : call.api;
  return [element("b", {}, title), element("dl", {}, ...entries)];
}
