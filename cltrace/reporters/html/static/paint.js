// Paints the tracks on a canvas, since there can be thousands of bars.

const BAR_HEIGHT = ROW_HEIGHT - 3;
const THINNEST_BAR = 2;

class Painter {
  constructor(canvas, trace) {
    Object.assign(this, { canvas, trace, pen: canvas.getContext("2d") }, layOutTracks(trace));
    canvas.style.height = `${this.height}px`;
  }

  x(time) {
    const [from, to] = this.trace.range;
    return this.left + ((time - from) / (to - from)) * (this.width - this.left);
  }

  time(x) {
    const [from, to] = this.trace.range;
    return from + ((x - this.left) / (this.width - this.left)) * (to - from);
  }

  extent(bar) {
    const left = Math.max(this.x(bar.from), this.left - 4);
    const least = prominence(bar.call) ? 2 * THINNEST_BAR : THINNEST_BAR;
    return [left, Math.max(Math.min(this.x(bar.to), this.width + 4) - left, least)];
  }

  visible(track) {
    const [from, to] = this.trace.range;
    return (track.bars ?? []).filter((bar) => bar.to >= from && bar.from <= to);
  }

  callAt(x, y, mostSlack) {
    if (x < this.left) return null;
    const inRow = this.tracks.flatMap((track) => this.visible(track))
      .filter((bar) => y >= bar.top && y <= bar.top + BAR_HEIGHT);
    const within = (slack) => inRow.findLast((bar) => {
      const [left, width] = this.extent(bar);
      return x >= left - slack && x <= left + width + slack;
    });
    return (within(0) ?? within(mostSlack))?.call ?? null;
  }

  // From the top of the canvas: where the selected call and its rival, or the selected event, lie.
  extentOfSelected() {
    const { selected } = this.trace;
    const bars = this.tracks.flatMap((track) => track.bars ?? [])
      .filter(({ call, clock }) => (call === selected || call === selected?.rival) && (clock !== "host" || !call.clock));
    const tops = bars.length ? bars.map((bar) => bar.top) : [this.tracks.at(-1).top];
    return [lowest(tops), highest(tops) + ROW_HEIGHT];
  }

  // Marks come before the labels beside them.
  eventAt(x, y) {
    const under = this.targets.filter(({ track, from, to }) =>
      y >= track.top && y <= track.top + track.height && x >= from && x <= to);
    const distance = ({ from, to, isLabel }) => (isLabel ? this.width : Math.abs((from + to) / 2 - x));
    return under.sort((a, b) => distance(a) - distance(b))[0]?.event ?? null;
  }

  paint() {
    this.prepare();
    const { pen } = this;
    this.paintAxis();
    for (const track of this.tracks) {
      this.rule(0, track.top, this.width, 1);
      this.write(track.title, 0, track.top + TRACK_PADDING + ROW_HEIGHT / 2, "dim", this.left - 6);
    }
    this.rule(0, this.height - 1, this.width, 1);
    pen.save();
    pen.beginPath();
    pen.rect(this.left, 0, this.width, this.height);
    pen.clip();
    if (this.trace.incident) this.paintMoment();
    for (const track of this.tracks) {
      if (track.kind === "bars") this.paintBars(track);
      if (track.kind === "density") this.paintDensity(track);
      if (track.kind === "events") this.paintEvents(track);
      if (track.kind === "unplaced") this.paintUnplaced(track);
    }
    for (const pair of this.trace.races.values()) this.paintRace(pair);
    pen.restore();
  }

  prepare() {
    const { canvas, pen } = this;
    const style = getComputedStyle(canvas);
    const names = ["card", "rule", "text", "dim", "accent", "host", "bad", "suspect", "driver"];
    this.colours = Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`)]));
    this.width = canvas.clientWidth;
    canvas.width = this.width * devicePixelRatio;
    canvas.height = this.height * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `11.5px ${style.fontFamily}`;
    pen.textBaseline = "middle";
    this.left = 10 + clamp(highest(this.tracks.map((track) => this.measure(track.title))), 0, 110);
    this.hatches = {};
    this.targets = [];
  }

  measure(text) {
    return this.pen.measureText(text).width;
  }

  rule(x, y, width, height, colour = "rule") {
    this.pen.fillStyle = this.colours[colour];
    this.pen.fillRect(x, y, width, height);
  }

  fitted(text, room) {
    const width = this.measure(text);
    if (width <= room) return text;
    const letters = Math.floor((text.length * room) / width) - 2;
    return letters >= 3 ? `${text.slice(0, letters)}…` : "";
  }

  write(text, x, y, colour, room = Infinity) {
    this.pen.fillStyle = this.colours[colour];
    this.pen.fillText(this.fitted(text, room), x, y);
  }

  hatch(colour) {
    if (!this.hatches[colour]) {
      const pen = element("canvas", { width: 6, height: 6 }).getContext("2d");
      pen.strokeStyle = this.colours[colour];
      pen.globalAlpha = 0.55;
      pen.stroke(new Path2D("M-1,7L7,-1M-1,1L1,-1M5,7L7,5"));
      this.hatches[colour] = this.pen.createPattern(pen.canvas, "repeat");
    }
    return this.hatches[colour];
  }

  paintAxis() {
    const [from, to] = this.trace.range;
    const { step, values } = ticks(from, to, (this.width - this.left) / 85);
    for (const time of values) {
      const x = Math.round(this.x(time));
      const label = formatOffset(time, step);
      const width = this.measure(label);
      this.rule(x, AXIS_HEIGHT - 4, 1, this.height);
      if (x + width / 2 < this.width) this.write(label, x - width / 2, AXIS_HEIGHT - 12, "dim");
    }
  }

  paintMoment() {
    const x = Math.round(this.x(0));
    const arrow = x < this.left ? "← " : x > this.width ? "→ " : "";
    const label = this.fitted(arrow + this.trace.incident.label, this.width - this.left - 14);
    const width = this.measure(label) + 14;
    const left = clamp(x - width / 2, this.left, this.width - width);
    this.rule(x - 1, AXIS_HEIGHT - 4, 2, this.height, "bad");
    this.rule(left, 1, width, 19, "bad");
    this.write(label, left + 7, 11, "card");
  }

  colourOf({ call, clock }) {
    const isHost = clock === "host";
    if (isHost && call.failed && (call.isSubject || !call.clock)) return "bad";
    if (call.rank && (!isHost || !call.clock)) return "suspect";
    if (isHost) return "host";
    return call.failed ? "bad" : call.rival ? "suspect" : "accent";
  }

  paintBars(track) {
    const bars = this.visible(track);
    const paintedTo = [];
    for (const bar of bars) {
      const [left, width] = this.extent(bar);
      const isHidden = left + width < paintedTo[bar.row] + 1 && width <= THINNEST_BAR;
      if (!isHidden) this.paintBar(bar, left, width);
      if (!isHidden) paintedTo[bar.row] = left + width;
    }
    for (const bar of bars.filter(({ call }) => call === this.trace.selected)) {
      const [left, width] = this.extent(bar);
      this.pen.strokeStyle = this.colours.text;
      this.pen.lineWidth = 2;
      this.pen.strokeRect(left - 1, bar.top - 1, width + 2, BAR_HEIGHT + 2);
      this.pen.lineWidth = 1;
    }
  }

  paintBar(bar, left, width) {
    const { pen } = this;
    const colour = this.colourOf(bar);
    const isSolid = bar.clock === "host" || bar.clock === "device";
    if (isSolid) {
      this.rule(left, bar.top, width > 4 ? width - 1 : width, BAR_HEIGHT, colour);
    } else {
      this.rule(left, bar.top, width, BAR_HEIGHT, "card");
      pen.fillStyle = this.hatch(colour);
      const isOpen = bar.clock === "unfinished" || bar.clock === "enqueued";
      if (!isOpen) pen.fillRect(left, bar.top, width, BAR_HEIGHT);
      pen.strokeStyle = this.colours[colour];
      pen.setLineDash(isOpen ? [4, 3] : []);
      pen.strokeRect(left + 0.5, bar.top + 0.5, width - 1, BAR_HEIGHT - 1);
      pen.setLineDash([]);
    }
    if (width > 28) this.labelBar(bar, Math.max(left, this.left), left + width, colour, isSolid);
  }

  labelBar({ call, top }, left, right, colour, isSolid) {
    const room = right - left - 12;
    const role = colour !== "suspect" || !call.rank ? ""
      : call.rank === 1 ? " · suspect" : ` · suspect ${call.rank}`;
    const full = call.name.replace(/^cl(Enqueue)?(?=[A-Z])/, call.kernel ? "$&" : "");
    const label = this.measure(full + role) <= room ? full + role : this.fitted(full, room);
    if (!label) return;
    const isPrime = colour === "suspect" && call.rank === 1;
    if (!isSolid) this.rule(left + 2, top + 2, this.measure(label) + 8, BAR_HEIGHT - 4, isPrime ? colour : "card");
    const isOnColour = isPrime || (isSolid && colour !== "host");
    this.write(label, left + 6, top + BAR_HEIGHT / 2 + 1, isOnColour ? "card" : "text");
  }

  // From the start of one command to the start of the other, which should have waited for it.
  paintRace(pair) {
    const { pen } = this;
    const bars = this.tracks.flatMap((track) => track.bars ?? [])
      .filter((bar) => bar.call.rival && bar.clock !== "host");
    const ends = pair.map((call) => bars.find((bar) => bar.call === call));
    const [[x1, y1], [x2, y2]] = ends.map((bar, index) =>
      [this.x(bar.from), bar.top + (bar.top > ends[1 - index].top ? 0 : BAR_HEIGHT)]);
    pen.strokeStyle = pen.fillStyle = this.colours.text;
    pen.stroke(new Path2D(`M${x1},${y1}L${x2},${y2}`));
    for (const [x, y] of [[x1, y1], [x2, y2]]) pen.fill(new Path2D(`M${x - 4},${y}a4,4 0 1 0 8,0a4,4 0 1 0-8,0`));
    const width = this.measure("race") + 10;
    if (Math.abs(x2 - x1) < 2 * width) return;
    const [left, y] = [(x1 + x2 - width) / 2, (y1 + y2) / 2];
    this.rule(left, y - 8, width, 16, "text");
    this.write("race", left + 5, y, "card");
  }

  paintDensity(track) {
    const { start, width, counts } = this.trace.summarised;
    const most = highest(counts);
    counts.forEach((count, index) => {
      if (!count) return;
      const [left, right] = [index, index + 1].map((edge) =>
        Math.round(clamp(this.x(start + edge * width), 0, this.width)));
      const height = Math.max((count / most) * BAR_HEIGHT, 2);
      this.rule(left, track.top + track.height - TRACK_PADDING - height, right - left, height, "host");
    });
  }

  paintUnplaced(track) {
    const { unplaced } = this.trace;
    const words = `${unplaced.map((event) => event.title).join("; ")}: not placed, since the log's clock disagrees`;
    this.targets.push({ event: unplaced[0], track, from: this.left, to: this.width });
    this.rule(this.left, track.top + 1, this.width, track.height - 1, "card");
    this.write(words, this.left, track.top + track.height / 2 + 1, "driver", this.width - this.left);
  }

  paintEvents(track) {
    const { pen } = this;
    const y = track.top + track.height / 2;
    const taken = [];
    for (const event of this.trace.events) {
      const exactly = this.x(event.time);
      const x = clamp(exactly, this.left + 8, this.width - 8);
      const isAway = exactly < this.left || exactly > this.width;
      if (isAway && !event.joined) continue;
      const point = exactly < this.left ? -10 : 10;
      const mark = new Path2D(isAway
        ? `M${x + point / 2},${y}l${-point},-6v12z` : `M${x},${y - 7}l7,7l-7,7l-7,-7z`);
      pen.strokeStyle = pen.fillStyle = this.colours.driver;
      pen.stroke(mark);
      if (event.exact) pen.fill(mark);
      if (event === this.trace.selectedEvent) {
        pen.strokeStyle = this.colours.text;
        pen.strokeRect(x - 9.5, y - 9.5, 19, 19);
      }
      this.targets.push({ event, track, from: x - 14, to: x + 14 });
      const when = isAway ? ` at ${formatOffset(event.time)}` : "";
      const words = event.title + when + (event.exact ? "" : " (log's clock, approximate)");
      const onLeft = x + 12 + this.measure(words) > this.width && x > (this.left + this.width) / 2;
      const label = this.fitted(words, (onLeft ? x - this.left : this.width - x) - 12);
      const width = this.measure(label);
      const left = onLeft ? x - 12 - width : x + 12;
      if (taken.some(([from, to]) => left < to && left + width > from)) continue;
      taken.push([left, left + width]);
      this.targets.push({ event, track, from: left, to: left + width, isLabel: true });
      this.rule(left - 2, y - 8, width + 4, 16, "card");
      this.write(label, left, y + 1, "driver");
    }
  }
}
