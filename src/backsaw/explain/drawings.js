// The two drawings. Each takes plain data and a function to call with the row that was clicked.

function shape(parent, tag, attributes, text) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  if (text !== undefined) made.textContent = text;
  parent.append(made);
  return made;
}

const shortName = (block) => block.name.replace(/^\.LBB\d+_/, "bb");

// A block's rank is its longest distance from the entry, without the edges that close loops.
function rankBlocks(blocks) {
  const order = [], seen = new Set();
  for (const root of blocks.keys()) {
    const path = seen.has(root) ? [] : [[root, 0]];
    while (path.length) {
      const top = path.at(-1), next = blocks[top[0]].successors[top[1]++];
      seen.add(top[0]);
      if (next === undefined) order.push(path.pop()[0]);
      else if (!seen.has(next)) path.push([next, 0]);
    }
  }
  const ranks = blocks.map(() => 0), done = new Set();
  for (const from of order.reverse()) {
    done.add(from);
    for (const to of blocks[from].successors) if (!done.has(to)) ranks[to] = Math.max(ranks[to], ranks[from] + 1);
  }
  return ranks;
}

// An edge gets a waypoint in each rank that it crosses, so that it runs between the blocks there.
function layOutGraph(blocks) {
  const LONGEST_ROUTED = 40, layers = [];
  const node = (rank, width) => {
    const made = { rank, width, above: [], x: 0, y: 20 + rank * 38 };
    (layers[rank] ??= []).push(made);
    return made;
  };
  const nodes = rankBlocks(blocks).map((rank) => node(rank, 64));
  const edges = blocks.flatMap((block, from) => block.successors.map((to) => {
    const back = nodes[to].rank <= nodes[from].rank;
    const [upper, lower] = back ? [nodes[to], nodes[from]] : [nodes[from], nodes[to]];
    const route = [upper];
    if (lower.rank - upper.rank < LONGEST_ROUTED)
      for (let rank = upper.rank + 1; rank < lower.rank; rank++) route.push(node(rank, 12));
    route.push(lower);
    route.slice(1).forEach((step, index) => step.above.push(route[index]));
    return { back, route: back ? route.reverse() : route };
  }));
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
  const first = route[0], last = route.at(-1), side = back ? -1 : 1, shift = back ? 12 : 0;
  if (first === last) return `M${first.x + 24} ${first.y + 5}c20 10 20 -20 1 -10`;
  const points = route.map((each) => [each.x, each.y]);
  points[0] = [first.x + shift, first.y + 9 * side];
  points[points.length - 1] = [last.x + shift, last.y - 10 * side];
  const curves = points.slice(1).map(([x, y], at) => {
    const [fromX, fromY] = points[at], middle = (fromY + y) / 2;
    return `C${fromX} ${middle} ${x} ${middle} ${x} ${y}`;
  });
  return `M${points[0].join(" ")}${curves.join("")}`;
}

function drawGraph(holder, blocks, lit, choose) {
  const { nodes, edges, width, height } = layOutGraph(blocks);
  holder.replaceChildren();
  const svg = shape(holder, "svg", { width, height, viewBox: `${-width / 2} 0 ${width} ${height}` });
  const marker = shape(svg, "marker", { id: "arrow", refX: 5, refY: 3, markerWidth: 6, markerHeight: 6, orient: "auto" });
  shape(marker, "path", { d: "M0 0L6 3L0 6z", fill: "context-stroke" });
  for (const edge of edges)
    shape(svg, "path", { class: edge.back ? "edge back" : "edge", d: edgePath(edge), "marker-end": "url(#arrow)" });
  blocks.forEach((block, index) => {
    const { x, y } = nodes[index], end = blocks[index + 1]?.row ?? Infinity;
    const box = shape(svg, "rect", { class: "block", x: x - 24, y: y - 9, width: 48, height: 18, rx: 4 });
    box.classList.toggle("lit", [...lit].some((row) => block.row <= row && row < end));
    box.onclick = () => choose(block.row);
    shape(box, "title", {}, `${block.name}: about ${block.frequency} times a call`);
    shape(svg, "text", { x, y: y + 3.5, "text-anchor": "middle" }, shortName(block));
  });
  holder.querySelector(".lit")?.scrollIntoView({ block: "nearest", inline: "center" });
  if (!lit.size) holder.scrollTo((width - holder.clientWidth) / 2, 0);
}

// Instructions run from left to right, and each register or spill slot has a lane.
function drawRanges(holder, stage, lit, choose) {
  const LEFT = 66, TOP = 18;
  const lanes = [...new Set(stage.ranges.map((range) => range.place))];
  const pitch = Math.max(12, Math.min(20, Math.floor((holder.clientHeight - TOP - 6) / lanes.length)));
  const step = Math.max(5, (holder.clientWidth - LEFT - 16) / stage.rows.length);
  const x = (row) => 2 + row * step, y = (place) => TOP + lanes.indexOf(place) * pitch;
  const height = TOP + lanes.length * pitch + 4;
  holder.replaceChildren();
  const names = shape(holder, "svg", { class: "lanes", width: LEFT, height });
  const svg = shape(holder, "svg", { width: x(stage.rows.length) + 4, height });
  for (const row of lit) shape(svg, "rect", { class: "cursor", x: x(row - 0.5), y: TOP, width: step, height });
  let captioned = -Infinity;
  for (const block of stage.blocks) {
    shape(svg, "path", { class: "boundary", d: `M${x(block.row)} 2V${height}` });
    if (x(block.row) - captioned < 40) continue;
    captioned = x(block.row);
    shape(svg, "text", { class: "caption", x: captioned + 3, y: 12 }, shortName(block));
  }
  for (const place of lanes) shape(names, "text", { x: LEFT - 4, y: y(place) + pitch / 2 + 3, "text-anchor": "end" }, place);
  const litValues = new Set(stage.ranges.filter((range) => lit.has(range.start)).map((range) => range.value));
  for (const { place, start, end, value } of stage.ranges) {
    const width = Math.max((end - start) * step - 1, 2), name = `%${value}`;
    const fill = `hsl(${(value * 137.5) % 360} 60% 60%)`;
    const bar = shape(svg, "rect", { class: "range", x: x(start), y: y(place) + 1, width, height: pitch - 2, rx: 2, fill });
    bar.classList.toggle("lit", litValues.has(value));
    bar.onclick = () => choose(stage.rows[start].rule ? start : (stage.definitions[value] ?? start));
    shape(bar, "title", {}, `${name} in ${place}`);
    if (width > 7 * name.length + 6) shape(svg, "text", { x: x(start) + 5, y: y(place) + pitch / 2 + 3.5 }, name);
  }
  for (const { place, start } of stage.ranges) {
    const rule = stage.rows[start].rule, middle = y(place) + pitch / 2;
    if (rule === "spill") shape(svg, "path", { class: rule, d: `M${x(start)} ${middle + 4}l4 -8h-8z` });
    if (rule === "reload") shape(svg, "path", { class: rule, d: `M${x(start)} ${middle - 4}l4 8h-8z` });
  }
  holder.querySelector(".range.lit")?.scrollIntoView({ block: "nearest", inline: "center" });
}
