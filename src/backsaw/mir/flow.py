"""The control-flow graph: order, dominators, loops, and edits that keep phis in step."""

from __future__ import annotations

from backsaw.mir import generic as G
from backsaw.mir.code import PHYSICAL, VIRTUAL, Block, Instr, Loop, position_of
from backsaw.mir.frequency import estimate_frequencies
from backsaw.mir.function import Function


def analyze(function: Function, with_preheaders: bool = False) -> list[Loop]:
    """Orders the blocks, and finds their dominators, loops and frequencies. Gives the loops, inner ones first.

    Needs: successors and predecessors in step. Spoils: `Block.mark`.
    """
    loops = find_structure(function, with_preheaders)
    estimate_frequencies(function.blocks, loops)
    return loops


def find_structure(function: Function, with_preheaders: bool = False) -> list[Loop]:
    """All that `analyze` does but guess frequencies, which fixes the chances of branches."""
    loops = _find_structure(function)
    if with_preheaders and loops and _add_preheaders(function, loops):
        loops = _find_structure(function)
    return loops


def _find_structure(function: Function) -> list[Loop]:
    order_blocks(function)
    if not _find_dominators(function.blocks):
        return []
    loops = _find_loops(function.blocks)
    _make_loops_consecutive(function, loops)
    return loops


def order_blocks(function: Function) -> None:
    """Puts the blocks in reverse postorder, and drops those that cannot be reached."""
    for block in function.blocks:
        block.mark = -1
    block = function.blocks[0]
    block.mark = len(block.successors)  # how many are still to visit
    path = function.blocks.copy()  # the first `depth` lead to `block`
    depth = 0
    order: list[Block] = []
    while depth >= 0:
        if block.mark == 0:
            order.append(block)
            depth -= 1
            block = path[depth]
            continue
        block.mark -= 1
        successor = block.successors[block.mark]
        if successor.mark < 0:
            path[depth] = block
            depth += 1
            block = successor
            block.mark = len(block.successors)
    if len(order) < len(function.blocks):
        for block in function.blocks:
            if block.mark < 0:
                for successor in block.successors:
                    remove_predecessor(successor, block)
    order.reverse()
    function.blocks = order
    number_blocks(order)


def number_blocks(blocks: list[Block]) -> None:
    for index, block in enumerate(blocks):
        block.index = index


def _find_dominators(blocks: list[Block]) -> bool:
    """Tells whether there is a cycle. In reverse postorder one sweep is enough, unless some cycle has two entries."""
    for block in blocks:
        block.dominator = None
        block.loop = None
    _sweep_dominators(blocks)
    _number_dominator_tree(blocks)
    has_cycle, is_reducible = False, True
    for block in blocks:
        for source in block.predecessors:
            if source.index >= block.index:
                has_cycle, is_reducible = True, is_reducible and block.dominates(source)
    if not is_reducible:
        while _sweep_dominators(blocks):
            pass
        _number_dominator_tree(blocks)
    return has_cycle


def _sweep_dominators(blocks: list[Block]) -> bool:
    changed = False
    for index in range(1, len(blocks)):
        block = blocks[index]
        sources = block.predecessors
        if len(sources) > 8:  # deepest first, or a long chain with one exit is walked once for each link
            sources = sorted(sources, key=_index, reverse=True)
        found: Block | None = None
        for source in sources:
            if source.dominator is not None or source.index == 0:
                found = source if found is None else common_dominator(source, found)
        if found is not block.dominator:
            block.dominator = found
            changed = True
    return changed


def _index(block: Block) -> int:
    return block.index


def common_dominator(a: Block, b: Block) -> Block:
    while a is not b:
        if a.index < b.index:
            a, b = b, a
        assert a.dominator is not None
        a = a.dominator
    return a


def _number_dominator_tree(blocks: list[Block]) -> None:
    for block in blocks:
        block.mark = 1  # the size of its subtree
    for block in reversed(blocks):
        if block.dominator is not None:
            block.dominator.mark += block.mark
    for block in blocks:
        parent = block.dominator
        block.tree_start = 0 if parent is None else parent.tree_end
        if parent is not None:
            parent.tree_end += block.mark
        block.tree_end = block.tree_start + 1
    for block in blocks:
        block.tree_end = block.tree_start + block.mark


def _find_loops(blocks: list[Block]) -> list[Loop]:
    loops: list[Loop] = []
    for header in reversed(blocks):
        pending: list[Block] | None = None
        for source in header.predecessors:
            if header.dominates(source):
                if pending is None:
                    pending = []
                pending.append(source)
        if pending is None:
            continue
        loop = header.loop = Loop(header)
        loops.append(loop)
        while pending:
            block = pending.pop()
            inner = block.loop
            if inner is None:
                block.loop = loop
                pending.extend(block.predecessors)
                continue
            while inner.parent is not None:
                inner = inner.parent
            if inner is not loop:
                inner.parent = loop
                pending.extend(inner.header.predecessors)
    for loop in reversed(loops):
        loop.depth = 1 if loop.parent is None else loop.parent.depth + 1
    return loops


def _make_loops_consecutive(function: Function, loops: list[Loop]) -> None:
    # First each loop lists its own blocks and its children's headers; then, from the inside, headers become loops.
    outermost: list[Block] = []
    for block in function.blocks:
        owner = block.loop
        if owner is not None and owner.header is block:
            owner.blocks.append(block)
            owner = owner.parent
        (outermost if owner is None else owner.blocks).append(block)
    for loop in loops:
        loop.blocks = _with_inner_loops(loop.blocks, loop)
    function.blocks = _with_inner_loops(outermost, None)
    number_blocks(function.blocks)


def _with_inner_loops(members: list[Block], owner: Loop | None) -> list[Block]:
    blocks: list[Block] = []
    for block in members:
        if block.loop is None or block.loop is owner:
            blocks.append(block)
        else:
            blocks.extend(block.loop.blocks)
    return blocks


def phis_of(block: Block) -> list[Instr]:
    count = 0
    while count < len(block.instrs) and block.instrs[count].op is G.PHI:
        count += 1
    return block.instrs[:count]


def first_free_index(block: Block) -> int:
    """After its phis, its labels and the copies of what it finds in registers."""
    index = 0
    while _stays_first(block.instrs[index]):
        index += 1
    return index


def _stays_first(instr: Instr) -> bool:
    if instr.op is G.COPY:
        return instr.args[0].kind == PHYSICAL and instr.result.kind == VIRTUAL
    return instr.op is G.PHI or instr.op is G.LABEL


def remove_predecessor(block: Block, predecessor: Block) -> None:
    index = position_of(block.predecessors, predecessor)
    del block.predecessors[index]
    for phi in phis_of(block):
        del phi.args[index]


def add_predecessor_like(block: Block, new: Block, model: Block) -> None:
    """Adds an edge into `block` along which its phis take what they take from `model`."""
    index = position_of(block.predecessors, model)
    block.predecessors.append(new)
    for phi in phis_of(block):
        phi.args.append(phi.args[index])


def replace_predecessor(block: Block, old: Block, new: Block) -> None:
    """Passes go through blocks in order, so the search starts where the last one ended."""
    sources = block.predecessors
    for step in range(len(sources)):
        index = (block.last_replaced + step) % len(sources)
        if sources[index] is old:
            sources[index] = new
            block.last_replaced = index
            return
    raise ValueError(f"{old} does not lead to {block}")


def move_successors(source: Block, destination: Block) -> None:
    destination.successors, destination.chances = source.successors, source.chances
    source.successors, source.chances = [], []
    for successor in destination.successors:
        replace_predecessor(successor, source, destination)


def new_jump_block(function: Function, to: Block, frequency: float, source: Block) -> Block:
    """A block that only jumps to `to`, for `source`. The caller enters it among `to`'s predecessors."""
    block = function.new_block()
    jump = Instr(G.JUMP, [], [], source.instrs[-1].origin)
    jump.block = block
    block.instrs.append(jump)
    block.successors = [to]
    block.chances = [1.0]
    block.frequency = frequency
    function.blocks.append(block)
    return block


def split_edge(function: Function, source: Block, destination: Block) -> Block:
    frequency = source.edge_frequency(destination) if source.chances else 1.0
    middle = new_jump_block(function, destination, frequency, source)
    middle.predecessors = [source]
    source.successors[position_of(source.successors, destination)] = middle
    replace_predecessor(destination, source, middle)
    return middle


def preheader_of(loop: Loop) -> Block | None:
    """The block that only enters the loop, if it is the only way in."""
    entries = [source for source in loop.header.predecessors if not loop.contains(source)]
    return entries[0] if len(entries) == 1 and entries[0].instrs[-1].op is G.JUMP else None


def _add_preheaders(function: Function, loops: list[Loop]) -> bool:
    """Gives every loop a preheader, and tells whether that changed the graph."""
    lacking = [loop for loop in loops if preheader_of(loop) is None and not loop.header.pinned]
    for loop in lacking:
        header = loop.header
        inside = [header.dominates(source) for source in header.predecessors]
        preheader = new_jump_block(function, header, 1.0, header.predecessors[inside.index(False)])
        preheader.tree_start = -1
        preheader.chances = []  # so that it is found cold if the loop is
        for phi in phis_of(header):
            entering = [arg for arg, is_inside in zip(phi.args, inside, strict=True) if not is_inside]
            phi.args = [arg for arg, is_inside in zip(phi.args, inside, strict=True) if is_inside]
            if len(entering) == 1:
                phi.args.append(entering[0])
                continue
            merged = function.new_value(phi.result.type)
            merged.unsigned_bits, merged.signed_bits = phi.result.unsigned_bits, phi.result.signed_bits
            merged.definition = Instr(G.PHI, [merged], entering, phi.origin)
            merged.definition.block, merged.uses = preheader, 1
            preheader.instrs.insert(0, merged.definition)
            phi.args.append(merged)
        sources = list(zip(header.predecessors, inside, strict=True))
        preheader.predecessors = [source for source, is_inside in sources if not is_inside]
        header.predecessors = [source for source, is_inside in sources if is_inside] + [preheader]
        for source in preheader.predecessors:
            source.successors[position_of(source.successors, header)] = preheader
    return bool(lacking)


def is_loop_step(added: Instr) -> bool:
    """Whether the sum replaces its own source in the next round, so that using the source would keep both alive."""
    phi = added.args[0].defined_by(G.PHI)
    return phi is not None and added.defs[0] in phi.args
