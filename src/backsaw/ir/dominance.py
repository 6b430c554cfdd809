"""Depth-first order and dominators of a graph whose nodes are numbers and whose root is 0."""

from __future__ import annotations

from typing import final


@final
class Dominance:
    """Lengauer and Tarjan's algorithm with path compression, without recursion."""

    def __init__(self, successors: list[list[int]], predecessors: list[list[int]]) -> None:
        count = len(successors)
        self.reverse_postorder: list[int] = []
        self._preorder: list[int] = [0]
        self._rank = [-1] * count  # in preorder; all below is indexed by rank
        self._parent: list[int] = [0]
        self._search(successors)
        reached = len(self._preorder)
        self._semi = list(range(reached))
        self._best = self._semi.copy()
        self._ancestor = [-1] * reached
        self._first = [0] * reached  # a node dominates those whose `_first` lies within its `_size` of its own
        self._size = [1] * reached
        self._number_tree(self._immediate_dominators(predecessors))

    def is_reachable(self, node: int) -> bool:
        return self._rank[node] >= 0

    def dominates(self, above: int, below: int) -> bool:
        """Both must be reachable."""
        rank = self._rank[above]
        return 0 <= self._first[self._rank[below]] - self._first[rank] < self._size[rank]

    def _search(self, successors: list[list[int]]) -> None:
        rank = self._rank
        rank[0] = 0
        visited = [0] * len(successors)
        node = 0
        while True:
            edges = successors[node]
            if visited[node] < len(edges):
                visited[node] += 1
                successor = edges[len(edges) - visited[node]]  # last first, so that the first comes first in the end
                if rank[successor] < 0:
                    rank[successor] = len(self._preorder)
                    self._preorder.append(successor)
                    self._parent.append(rank[node])
                    node = successor
            else:
                self.reverse_postorder.append(node)
                if node == 0:
                    break
                node = self._preorder[self._parent[rank[node]]]
        self.reverse_postorder.reverse()

    def _immediate_dominators(self, predecessors: list[list[int]]) -> list[int]:
        semi = self._semi
        count = len(semi)
        dominator = [0] * count
        bucket = [-1] * count  # the head of a list threaded through `following`
        following = [-1] * count
        for node in range(count - 1, 0, -1):
            for predecessor in predecessors[self._preorder[node]]:
                if self._rank[predecessor] >= 0:
                    semi[node] = min(semi[node], semi[self._evaluate(self._rank[predecessor])])
            following[node] = bucket[semi[node]]
            bucket[semi[node]] = node
            parent = self._ancestor[node] = self._parent[node]
            waiting = bucket[parent]
            bucket[parent] = -1
            while waiting >= 0:
                best = self._evaluate(waiting)
                dominator[waiting] = best if semi[best] < semi[waiting] else parent
                waiting = following[waiting]
        for node in range(1, count):
            if dominator[node] != semi[node]:
                dominator[node] = dominator[dominator[node]]
        return dominator

    def _evaluate(self, node: int) -> int:
        """The node with the least semidominator on the linked path above `node`."""
        ancestor = self._ancestor
        best = self._best
        if ancestor[node] >= 0 and ancestor[ancestor[node]] >= 0:
            path: list[int] = []
            step = node
            while ancestor[ancestor[step]] >= 0:
                path.append(step)
                step = ancestor[step]
            for step in reversed(path):
                above = ancestor[step]
                if self._semi[best[above]] < self._semi[best[step]]:
                    best[step] = best[above]
                ancestor[step] = ancestor[above]
        return best[node]

    def _number_tree(self, dominator: list[int]) -> None:
        count = len(dominator)
        for node in range(count - 1, 0, -1):
            self._size[dominator[node]] += self._size[node]
        used = [1] * count
        for node in range(1, count):
            above = dominator[node]
            self._first[node] = self._first[above] + used[above]
            used[above] += self._size[node]
