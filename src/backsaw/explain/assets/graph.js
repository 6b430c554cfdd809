// The control flow of one stage.

// A block's rank is its longest distance from the entry, without the edges that close loops.
function rankBlocks(blocks) {
  const order = [],
    seen = new Set();
  for (const root of blocks.keys()) {
    const path = seen.has(root) ? [] : [[root, 0]];
    while (path.length) {
      const top = path.at(-1),
        next = blocks[top[0]].successors[top[1]++];
      seen.add(top[0]);
      if (next === undefined) order.push(path.pop()[0]);
      else if (!seen.has(next)) path.push([next, 0]);
    }
  }
  const ranks = blocks.map(() => 0),
    done = new Set();
  for (const from of order.reverse()) {
    done.add(from);
    for (const to of blocks[from].successors) if (!done.has(to)) ranks[to] = Math.max(ranks[to], ranks[from] + 1);
  }
  return ranks;
}

// An edge gets a waypoint in each rank that it crosses, so that it runs between the blocks there.
function layOutGraph(blocks) {
  const LONGEST_ROUTED = 40,
    layers = [];
  const node = (rank, width) => {
    const made = { rank, width, above: [], x: 0, y: 20 + rank * 38 };
    (layers[rank] ??= []).push(made);
    return made;
  };
  const nodes = rankBlocks(blocks).map((rank) => node(rank, 64));
  const edges = blocks.flatMap((block, from) =>
    block.successors.map((to) => {
      const back = nodes[to].rank <= nodes[from].rank;
      const [upper, lower] = back ? [nodes[to], nodes[from]] : [nodes[from], nodes[to]];
      const route = [upper];
      if (lower.rank - upper.rank < LONGEST_ROUTED)
        for (let rank = upper.rank + 1; rank < lower.rank; rank++) route.push(node(rank, 12));
      route.push(lower);
      route.slice(1).forEach((step, index) => step.above.push(route[index]));
      return { back, route: back ? route.reverse() : route };
    }),
  );
  let width = 0;
  for (const layer of layers) {
    for (const each of layer) each.x = each.above.reduce((sum, other) => sum + other.x, 0) / (each.above.length || 1);
    const total = layer.reduce((sum, each) => sum + each.width, 0);
    let x = -total / 2;
    for (const each of layer.sort((a, b) => a.x - b.x)) [each.x, x] = [x + each.width / 2, x + each.width];
    width = Math.max(width, total + 40);
  }
  return { nodes, edges, width, height: layers.length * 38 + 2 };
}

function edgePath({ back, route }) {
  const first = route[0],
    last = route.at(-1),
    side = back ? -1 : 1,
    shift = back ? 12 : 0;
  if (first === last) return `M${first.x + 24} ${first.y + 5}c20 10 20 -20 1 -10`;
  const points = route.map((each) => [each.x, each.y]);
  points[0] = [first.x + shift, first.y + 9 * side];
  points[points.length - 1] = [last.x + shift, last.y - 10 * side];
  const curves = points.slice(1).map(([x, y], at) => {
    const [fromX, fromY] = points[at],
      middle = (fromY + y) / 2;
    return `C${fromX} ${middle} ${x} ${middle} ${x} ${y}`;
  });
  return `M${points[0].join(" ")}${curves.join("")}`;
}

class Graph {
  // `choose` takes a stage and a row.
  constructor(holder, choose) {
    Object.assign(this, { holder, choose, stage: null, boxes: [], current: 0 });
    onKeys(holder, {
      ArrowDown: () => this.chooseBlock(this.current + 1),
      ArrowUp: () => this.chooseBlock(this.current - 1),
      Enter: () => this.chooseBlock(this.current),
    });
  }

  chooseBlock(index) {
    const block = this.stage.blocks[index];
    if (block) this.choose(this.stage, block.row);
  }

  draw() {
    const blocks = this.stage.blocks,
      { nodes, edges, width, height } = layOutGraph(blocks);
    this.holder.replaceChildren();
    const svg = shape(this.holder, "svg", { width, height, viewBox: `${-width / 2} 0 ${width} ${height}` });
    const tip = { id: "arrow", refX: 5, refY: 3, markerWidth: 6, markerHeight: 6, orient: "auto" };
    shape(shape(svg, "marker", tip), "path", { d: "M0 0L6 3L0 6z", fill: "context-stroke" });
    for (const edge of edges)
      shape(svg, "path", { class: edge.back ? "edge back" : "edge", d: edgePath(edge), "marker-end": "url(#arrow)" });
    this.boxes = blocks.map((block, index) => {
      const { x, y } = nodes[index];
      const box = shape(svg, "rect", { class: "block", x: x - 24, y: y - 9, width: 48, height: 18, rx: 4 });
      box.onclick = () => this.chooseBlock(index);
      shape(box, "title", {}, `${block.name}: about ${block.frequency} times a call`);
      shape(svg, "text", { x, y: y + 3.5, "text-anchor": "middle" }, block.shortName);
      return box;
    });
  }

  show(stage, lit) {
    const isNew = stage !== this.stage;
    this.stage = stage;
    if (isNew) this.draw();
    const blocks = new Set([...lit].filter(([, level]) => level >= OWN).map(([row]) => stage.rows[row].block));
    this.boxes.forEach((box, index) => box.classList.toggle("lit", blocks.has(index)));
    this.current = stage.rows[mainRow(lit) ?? 0].block;
    reveal(this.holder, this.boxes[this.current]);
  }
}
