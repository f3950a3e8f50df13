"""Tables that the file stores with their repeats shared. Runtimes expand them once, on loading."""

import numpy as np

from smnn_compile.geometry.neighbours import distinct_rows
from smnn_compile.targets.onnx.tensors import Node, constant, ops

PAGE_ITEMS = 256  # as many as a byte can number


def shared_rows(table: np.ndarray, name: str) -> Node:
    """Each distinct row is stored once."""
    first, which = distinct_rows(table)
    distinct = constant(table[first], name=f"distinct_{name}")
    return ops.gather(distinct, constant(which, np.int32, f"{name}_numbers")).named(name)


def shared_lists(lists: np.ndarray, name: str) -> Node:
    """Lists that follow each other share a page of items, so that an entry takes one byte."""
    if lists.shape[1] > PAGE_ITEMS // 2:
        return constant(lists, name=name)
    firsts, page = [0], set[int]()
    for number, items in enumerate(lists):
        page.update(items.tolist())
        if len(page) > PAGE_ITEMS:
            firsts.append(number)
            page = set(items.tolist())
    blocks, place = np.split(lists, firsts[1:]), np.zeros(lists.max() + 1, np.uint8)
    pages, places = [np.unique(block) for block in blocks], []
    for items, block in zip(pages, blocks, strict=True):
        place[items] = np.arange(len(items))
        places.append(place[block])
    starts = np.cumsum([0, *map(len, pages[:-1])]).repeat(list(map(len, blocks)))
    entries = ops.add(
        ops.cast(constant(np.vstack(places), name=f"{name}_places"), dtype="int32"),
        constant(starts[:, None], np.int32, f"{name}_page_starts"),
    )
    return ops.gather(constant(np.concatenate(pages), name=f"{name}_pages"), entries).named(name)
