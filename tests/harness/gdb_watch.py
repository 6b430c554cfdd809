"""A script for gdb's own Python. At each stop it prints a line of JSON: the frames, with what their variables hold."""

import json

import gdb


def leaves(name, value):
    type = value.type.strip_typedefs()
    if type.code == gdb.TYPE_CODE_STRUCT:
        for field in type.fields():
            yield from leaves(f"{name}.{field.name}", value[field])
    elif type.code == gdb.TYPE_CODE_ARRAY:
        for index in range(type.range()[1] + 1):
            yield from leaves(f"{name}[{index}]", value[index])
    elif value.is_optimized_out:
        yield name, None
    else:
        yield name, float(value) if type.code == gdb.TYPE_CODE_FLT else int(value)


def read(symbol, frame):
    try:
        return dict(leaves(symbol.name, symbol.value(frame)))
    except gdb.error:
        return {symbol.name: "unreadable"}


def frames():
    frame = gdb.newest_frame()
    while frame is not None:
        if frame.find_sal().symtab is not None:
            block, values = frame.block(), {}
            while True:
                for symbol in block:
                    if symbol.is_variable or symbol.is_argument:
                        values = read(symbol, frame) | values
                if block.function is not None:
                    break
                block = block.superblock
            yield frame.name(), frame.find_sal().line, values
        frame = frame.older()


def stop_at(function):
    gdb.execute(f"break {function}", to_string=True)
    while gdb.execute("continue", to_string=True) is not None and gdb.selected_inferior().pid:
        print("stop", json.dumps(list(frames())))


def step(count):
    """One instruction at a time, from the start of `main`."""
    gdb.execute("break finished", to_string=True)
    gdb.execute("tbreak main", to_string=True)
    gdb.execute("continue", to_string=True)
    for _ in range(count):
        gdb.execute("stepi", to_string=True)
        if gdb.newest_frame().name() == "finished":
            break
        if gdb.newest_frame().find_sal().symtab is not None:
            print("stop", json.dumps(list(frames())))
