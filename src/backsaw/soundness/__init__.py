"""Proves selection patterns against the meanings of their instructions.

numbers      integers that stand for every value, so that a pattern's own Python can run on them
operations   the generic operations as terms
machine      runs instructions on terms, by their meanings
instances    the generic code that a pattern matches
claims       what must hold between that code and what is selected for it
lanes        the same for a plug-in's pattern on vectors
fields       the numbers that an instruction's bits stand for
decoders     a plug-in's instructions, for `backsaw verify`
survey       a verdict for each pattern of a target
"""
