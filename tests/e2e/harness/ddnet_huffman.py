"""DDNet's Huffman encoder, from the weights that midlane decodes with."""

import functools
import re

from .paths import ROOT

END = 256


@functools.cache
def _codes():
    source = (ROOT / "src/games/ddnet/wire/huffman.c").read_text()
    weights = re.findall(r"\d+", re.search(r"weights\[SYMBOLS\] = \{(.*?)\}", source, re.S)[1])
    branches = [(int(weight), {symbol: ""}) for symbol, weight in enumerate(weights)]
    while len(branches) > 1:
        branches.sort(key=lambda branch: -branch[0])
        pair = [branches.pop(), branches.pop()]
        branches.append((pair[0][0] + pair[1][0],
                         {symbol: str(bit) + code for bit, (_, codes) in enumerate(pair)
                          for symbol, code in codes.items()}))
    return branches[0][1]


def compress(data):
    bits = "".join(_codes()[symbol] for symbol in [*data, END])
    return int(bits[::-1], 2).to_bytes((len(bits) + 7) // 8, "little")
