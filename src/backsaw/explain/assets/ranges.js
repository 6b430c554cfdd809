// Where each value lives after allocation. Instructions run from left to right, and each place has a lane.

// The IR numbers its unnamed values too, and otherwise.
const nameOf = (shown, value) => shown.names[value]?.replace(/^%\d+$/, "IR $&") ?? `%${value}`;

class Ranges {
  static LEFT = 66;
  static TOP = 16;
  static PITCH = 14;

  // `choose` takes a stage, a row and a value.
  constructor(holder, heading, choose) {
    Object.assign(this, { holder, choose, bars: [], places: [], cursor: -1 });
    this.facts = element(heading, "span", "note facts");
    this.stepper = new Stepper(heading, "range", (direction) => this.step(direction));
    onKeys(holder, {
      ArrowRight: () => this.moveAlong(1),
      ArrowLeft: () => this.moveAlong(-1),
      ArrowDown: () => this.moveAcross(1),
      ArrowUp: () => this.moveAcross(-1),
      Enter: () => this.cursor >= 0 && this.chooseBar(this.cursor),
      n: () => this.step(1),
      p: () => this.step(-1),
    });
  }

  x(row) {
    return 2 + row * this.stride;
  }

  draw(shown) {
    const { LEFT, TOP, PITCH } = Ranges,
      { holder } = this,
      stage = shown.allocated;
    const height = (this.height = TOP + shown.lanes.length * PITCH + 4);
    Object.assign(this, {
      shown,
      cursor: -1,
      stride: Math.max(6, (holder.clientWidth - LEFT - 24) / stage.rows.length),
    });
    holder.replaceChildren();
    const lanes = shape(holder, "svg", { class: "lanes", width: LEFT, height });
    shown.lanes.forEach(([place], lane) =>
      shape(lanes, "text", { x: LEFT - 4, y: TOP + (lane + 0.75) * PITCH, "text-anchor": "end" }, place),
    );
    const svg = shape(holder, "svg", { width: this.x(stage.rows.length) + 4, height });
    this.bands = shape(svg, "g", {});
    let captioned = -Infinity;
    for (const block of stage.blocks) {
      const x = this.x(block.row);
      shape(svg, "path", { class: "boundary", d: `M${x} 2V${height}` });
      if (x - captioned >= 40) shape(svg, "text", { class: "caption", x: (captioned = x) + 3, y: 11 }, block.shortName);
    }
    this.bars = shown.lanes.flatMap(([place, bars], lane) =>
      bars.map(([start, end, value]) => ({ place, lane, start, end, value })),
    );
    this.bars
      .sort((a, b) => a.start - b.start || a.lane - b.lane)
      .forEach((bar, index) => this.drawBar(svg, bar, index));
  }

  drawBar(svg, bar, index) {
    const { TOP, PITCH } = Ranges,
      { start, end, value } = bar,
      name = nameOf(this.shown, value);
    const x = this.x(start),
      y = TOP + bar.lane * PITCH,
      width = Math.max((end - start) * this.stride - 1, 2);
    const group = (bar.group = shape(svg, "g", { class: "range" }));
    bar.box = shape(group, "rect", {
      x,
      y: y + 1,
      width,
      height: PITCH - 2,
      rx: 2,
      fill: `hsl(${(value * 137.5) % 360} 60% 60%)`,
    });
    shape(group, "title", {}, this.describe(bar));
    if (width > 6.1 * name.length + 8) shape(group, "text", { x: x + 6, y: y + 0.75 * PITCH }, name);
    const rule = this.shown.allocated.rows[start].rule;
    if (rule === "spill") shape(group, "path", { class: rule, d: `M${x} ${y + 11}l4 -8h-8z` });
    if (rule === "reload") shape(group, "path", { class: rule, d: `M${x} ${y + 3}l4 8h-8z` });
    group.onclick = () => this.chooseBar(index);
  }

  describe({ place, start, end, value }) {
    const { rows, blocks } = this.shown.allocated,
      name = nameOf(this.shown, value);
    const [first, last] = [start, Math.max(end - 1, start)].map((row) => blocks[rows[row].block].shortName);
    const how = { spill: ", spilled", reload: ", reloaded", remat: ", computed again" }[rows[start].rule] ?? "";
    return `${name}${name === `%${value}` ? "" : ` (%${value})`} in ${place}${how}, ${first === last ? first : `${first} to ${last}`}`;
  }

  // A value stands for the row that defined it just before allocation.
  chooseBar(index) {
    const { value, start } = this.bars[index],
      { allocated } = this.shown;
    const row = allocated.earlier.rows.findIndex(({ text }) => text.split(" = ")[0].includes(`%${value}:`));
    this.choose(...(row < 0 ? [allocated, start] : [allocated.earlier, row]), value);
    this.moveCursor(index);
  }

  step(direction) {
    if (this.places.length) this.moveCursor(stepThrough(this.places, this.cursor, direction));
  }

  moveAlong(direction) {
    if (this.bars.length)
      this.moveCursor(stepThrough(this.barsIn(this.bars[this.cursor]?.lane ?? 0), this.cursor, direction));
  }

  moveAcross(direction) {
    const { lane, start } = this.bars[this.cursor] ?? { lane: -1, start: 0 },
      others = this.barsIn(lane + direction);
    if (others.length) this.moveCursor(others.find((index) => this.bars[index].end > start) ?? others.at(-1));
  }

  barsIn(lane) {
    return [...this.bars.keys()].filter((index) => this.bars[index].lane === lane);
  }

  moveCursor(index) {
    this.bars[this.cursor]?.group.classList.remove("cursor");
    this.cursor = index;
    this.stepper.show(this.places, index);
    const bar = this.bars[index],
      count = (rule) => this.shown.allocated.rows.filter((row) => row.rule === rule).length;
    this.facts.textContent = bar ? this.describe(bar) : `▼ spills: ${count("spill")}  △ reloads: ${count("reload")}`;
    bar?.group.classList.add("cursor");
    if (bar) reveal(this.holder, bar.box, { inset: Ranges.LEFT });
  }

  show(lit, values) {
    this.places = [...this.bars.keys()].filter((index) => values.has(this.bars[index].value));
    for (const bar of this.bars) bar.group.classList.toggle("lit", values.has(bar.value));
    this.holder.classList.toggle("narrowed", this.places.length > 0);
    this.bands.replaceChildren();
    for (const row of ownRows(lit))
      shape(this.bands, "rect", {
        class: "band",
        x: this.x(row - 0.5),
        y: Ranges.TOP,
        width: this.stride,
        height: this.height,
      });
    const main = [...lit.keys()].find((row) => lit.get(row) === MAIN);
    this.moveCursor(this.places.find((index) => this.bars[index].start === main) ?? this.places[0] ?? -1);
  }
}
