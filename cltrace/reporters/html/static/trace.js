// One view's calls, unpacked, and the state that its timeline and its table share.
// Times are microseconds from the incident, or from the start of a process that had none.

const SHORTEST_SPAN = 2;
const CALLS_OF_CONTEXT = 10;

class Trace extends EventTarget {
  constructor(data, view, address) {
    super();
    this.address = address;
    const packed = data.traces[view.trace];
    this.incident = view.incident;
    const zero = view.incident ? view.incident.time : 0;
    this.wallMs = packed.wallMs + zero / 1000;
    this.end = packed.end - zero;
    this.calls = unpackCalls(data, packed, zero, this.end);
    this.events = view.events.map((event) => ({ ...event, time: event.time - zero }));
    this.unplaced = view.unplaced;
    this.wholeRun = packed.wholeRun?.map(([api, kernel, calls, failures]) => (
      { api: data.texts[api[0]], kernel: kernel && data.texts[kernel[0]], calls, failures }));
    this.summarised = { ...packed.summarised, start: packed.summarised.start - zero };
    this.memory = packed.memory.map((use) => (
      { ...use, points: use.points.map(([time, live]) => [time - zero, live]) }));
    this.markRoles();
    this.races = this.markRaces(packed.races);
    const times = [this.end, ...this.calls.map((call) => call.start), ...this.events.map((e) => e.time)];
    if (this.summarised.counts.length) times.push(this.summarised.start);
    this.whole = padded(lowest(times), highest(times), 0.03, 0.03);
    const [race] = this.races.values();
    this.home = this.incident ? this.frameOfIncident()
      : race ? frameOfRace(race) : this.frameOfWork();
  }

  // Without events: the other parts are restored after this one.
  restore() {
    const { address } = this;
    const range = [address.number("from"), address.number("to")];
    this.range = range.includes(null) ? this.home : this.limited(range);
    this.selected = this.calls.find((call) => call.id === address.number("call")) ?? null;
    this.selectedEvent = this.driverEvents.find((event) => event.id === address.get("event")) ?? null;
  }

  get driverEvents() {
    return [...this.events, ...this.unplaced];
  }

  markRoles() {
    if (!this.incident) return;
    const ranks = new Map(this.incident.suspects);
    const involved = new Set(this.incident.involved);
    for (const call of this.calls) {
      call.rank = ranks.get(call.id);
      call.isSubject = call.id === this.incident.call;
      call.involved = involved.has(call.id) || call.rank !== undefined;
    }
  }

  // Each race's two calls, the earlier first, by its hazard.
  markRaces(races) {
    return new Map(Object.entries(races).map(([hazard, ids]) => {
      const pair = ids.map((id) => this.calls.find((call) => call.id === id));
      pair.forEach((call, index) => { call.rival ??= pair[1 - index]; });
      return [hazard, pair];
    }));
  }

  // The calls involved, a few before them, and driver events unless they would dwarf the rest.
  frameOfIncident() {
    const involved = this.calls.filter((call) => call.involved);
    let from = lowest([0, ...involved.map((call) => call.start)]);
    let to = highest([0, ...involved.map((call) => call.end)]);
    const span = Math.max(to - from, 100);
    const earlier = this.calls.filter((call) => call.start < from).slice(-CALLS_OF_CONTEXT);
    const reach = span > 1e5 ? span / 2 : span * 3;
    from = lowest([from, ...earlier.map((call) => call.start).filter((t) => t > from - reach)]);
    for (const { time, joined } of this.events) {
      if (joined && time > from - 3 * span && time < to + 3 * span) {
        [from, to] = [Math.min(from, time), Math.max(to, time)];
      }
    }
    return padded(Math.min(from, to - span), to, 0.04, 0.14);
  }

  // Compiling can take most of a short run, so this starts with the first command.
  frameOfWork() {
    const first = this.calls.find((call) => call.clock);
    if (!first || this.summarised.counts.length) return this.whole;
    return padded(first.start, this.end, 0.03, 0.03);
  }

  limited([from, to]) {
    const low = Math.min(this.whole[0], this.home[0]);
    const high = Math.max(this.whole[1], this.home[1]);
    const span = clamp(to - from, SHORTEST_SPAN, high - low);
    const start = clamp((from + to - span) / 2, low, high - span);
    return [start, start + span];
  }

  show(range) {
    // Rounded as the address has it, so that a reload shows the same calls.
    const isHome = range === this.home;
    this.range = isHome ? range : this.limited(range).map((time) => Number(time.toFixed(2)));
    const [from, to] = isHome ? [null, null] : this.range;
    this.address.remember({ from, to });
    this.dispatchEvent(new Event("range"));
  }

  zoom(factor, about = this.focusTime()) {
    const [from, to] = this.range;
    const limited = Math.max(factor, SHORTEST_SPAN / (to - from));
    this.show([about - (about - from) * limited, about + (to - about) * limited]);
  }

  pan(micros) {
    this.show(this.range.map((time) => time + micros));
  }

  focusTime() {
    const [from, to] = this.range;
    const wanted = [this.selected?.start, this.incident ? 0 : undefined];
    return wanted.find((time) => time >= from && time <= to) ?? (from + to) / 2;
  }

  isVisible(call) {
    return call.start <= this.range[1] && Math.max(call.end, call.to ?? call.end) >= this.range[0];
  }

  select(call, event = null) {
    [this.selected, this.selectedEvent] = [call ?? null, event];
    this.address.remember({ call: call?.id, event: event?.id });
    if (call && !this.isVisible(call)) this.pan(call.start - (this.range[0] + this.range[1]) / 2);
    this.dispatchEvent(new Event("select"));
  }

  // The call to start from when none is selected.
  get anchor() {
    return this.calls.find((call) => call.isSubject) ?? this.calls.find((call) => call.involved)
      ?? (this.incident ? this.calls.findLast((call) => call.start <= 0)
        : this.calls.find((call) => call.rival) ?? this.calls[0]);
  }
}

function frameOfRace(pair) {
  const times = pair.flatMap((call) => [call.start, call.end, call.from, call.to]);
  return padded(lowest(times), highest(times), 0.3, 0.3);
}

function padded(from, to, before, after) {
  const span = Math.max(to - from, SHORTEST_SPAN * 10);
  return [from - span * before, from + span * (1 + after)];
}

function unpackCalls(data, packed, zero, end) {
  const shapes = packed.shapes.map((values) => Object.fromEntries(values.map((value, index) =>
    [data.shape[index], Array.isArray(value) ? data.texts[value[0]] : value])));
  return packed.calls.map(([shapeIndex, ...values]) => {
    const call = { ...shapes[shapeIndex] };
    values.forEach((value, index) => { call[data.columns[index]] = value; });
    call.name = call.kernel ?? call.api;
    call.start -= zero;
    call.end = call.took === null ? end : call.start + call.took;
    if (call.clock) [call.from, call.to] = [call.start + call.from, call.start + call.to];
    return call;
  });
}

function describeRun(call, briefly) {
  const time = call.clock && formatDuration(call.to - call.from);
  const [short, long] = {
    device: [time, `${time}, by the device's clock`],
    polled: [`≤ ${time} polled`, `at most ${time}: polled, not a device time`],
    late: ["not timed", `unknown: its status was only read ${time} later`],
    enqueued: ["not timed", "unknown: it is drawn where it was enqueued"],
    unfinished: ["", `not seen to end in ${time}`],
  }[call.clock] ?? ["", ""];
  return briefly ? short : long;
}
