// The view, as the address holds it: #function=digest&choice=IR:12&open=IR,select,assembly

const address = {
  PAUSE: 150, // milliseconds; browsers refuse to rewrite the address as fast as a key repeats
  timer: 0,
  written: -Infinity,

  read() {
    clearTimeout(this.timer);
    const fields = new URLSearchParams(location.hash.slice(1));
    const [, stage, row] = fields.get("choice")?.match(/^(.*):(\d+)$/) ?? [];
    return {
      name: fields.get("function"),
      choice: stage && {
        stage,
        row: Number(row),
        value: fields.has("value") ? Number(fields.get("value")) : undefined,
      },
      open: fields.get("open")?.split(","),
    };
  },

  text({ name, choice, open }) {
    const fields = [`function=${encodeURIComponent(name)}`];
    if (choice) fields.push(`choice=${encodeURIComponent(choice.stage)}:${choice.row}`);
    if (choice?.value !== undefined) fields.push(`value=${choice.value}`);
    if (open) fields.push(`open=${open.map(encodeURIComponent).join(",")}`);
    return `#${fields.join("&")}`;
  },

  replace(view) {
    clearTimeout(this.timer);
    const wait = this.written + this.PAUSE - performance.now();
    if (wait > 0) this.timer = setTimeout(() => this.replace(view), wait);
    else this.write(view);
  },

  write(view) {
    this.written = performance.now();
    history.replaceState(null, "", this.text(view));
  },

  // Back then returns to `leaving`.
  push(leaving, view) {
    clearTimeout(this.timer);
    this.write(leaving);
    history.pushState(null, "", this.text(view));
  },
};
