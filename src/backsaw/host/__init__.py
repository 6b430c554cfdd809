"""`backsaw.jit`: compiles for this CPU, and loads the code into this process."""
