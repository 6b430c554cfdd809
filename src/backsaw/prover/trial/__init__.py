"""Looks for a run that shows the code to be wrong, where no proof is found. It uses neither the witness nor a guess.

The IR runs on chosen numbers, with stand-ins for its callees, and leaves a script of its calls and its return. The code
then runs on the same numbers and must follow the script. Whatever a compiler might rightly do otherwise is a doubt,
which ends the script or the run.

inputs       the numbers, and where the objects lie
script       what the IR did
contracts    what attributes say of the function and its callees
doubts       poison, and what cuts a run short
memory       the IR's memory, which knows poison and guards promises
accesses     the IR's allocas, loads, stores and copies
callees      the stand-ins for what it calls
author       runs the IR
processor    the machine
performer    runs the code
search       tries one run after another; encore repeats the one at fault under QEMU
"""
