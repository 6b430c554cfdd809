"""Damages IR text as editors, tools and accidents do."""

import re

TOKEN = re.compile(r'[%@!#$c]?"[^"\n]*"|[-\w%@!#$.]+:?|\S')
ODD = [
    *'"\\;:,=*()[]{}<>%@!#$^-\0\r\n\x85\xa0\xb2\xff',
    *["0", "-1", "4294967296", "9" * 19, "9" * 30, "0x", "1.0e999", "%0", "@0", "!0", "#9", '@""', '%""', '"":', "..."],
    *["i1", "i7", "i129", "void", "label", "token", "metadata", "{}", "[0 x i8]", "<1 x ptr>", "double", "ptr"],
    *["undef", "poison", "null", "none", "zeroinitializer", "define", "declare", "type", "alias", "musttail"],
]


def kind(token):
    return re.match(r"i(?=\d)|[%@!]|-?\d|", token)[0].lstrip("-").translate(str.maketrans("123456789", "0" * 9))


def mutate(rng, text):
    tokens, lines = list(TOKEN.finditer(text)), text.split("\n")
    if not tokens:
        return rng.choice(ODD)
    victim, line = rng.choice(tokens), rng.randrange(len(lines))
    before, after = text[: victim.start()], text[victim.end() :]
    match rng.randrange(10):
        case 0:
            return before + after
        case 1:
            return before + rng.choice(ODD) + after
        case 2:
            return f"{before}{rng.choice(tokens)[0]} {rng.choice([victim[0], ''])}{after}"
        case 3 | 4:  # one name, number or integer type for another, which the grammar lets through
            victim = rng.choice([token for token in tokens if kind(token[0])] or tokens)
            alike = [token for token in [*TOKEN.findall(text), *ODD] if kind(token) == kind(victim[0])]
            return text[: victim.start()] + rng.choice(alike) + text[victim.end() :]
        case 5:  # the same change everywhere, which keeps types consistent
            new = rng.choice(ODD)
            return TOKEN.sub(lambda found: new if found[0] == victim[0] else found[0], text)
        case 6:
            at = rng.randrange(len(text))
            return text[:at] + rng.choice([*ODD, ""]) + text[at + rng.randrange(3) :]
        case 7:
            return text[: rng.randrange(len(text))]
        case 8:
            del lines[line]
        case 9:
            moved = lines.pop(line) if rng.random() < 0.5 else lines[line]
            lines.insert(max(line + rng.randint(-4, 4), 0), moved)
    return "\n".join(lines)
