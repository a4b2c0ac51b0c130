"""The trees of many searches, in one array of nodes and one of edges, and the kernels that walk them.

A node is a state in which a seat must move, or the match has ended. Only legal moves get an edge. Chance has no nodes:
a move that chance follows keeps several sampled outcomes as its children, and gets more as its visits grow
(progressive widening). Shapes: M roots, n new nodes, S seats, A choices.
"""

import math

import numpy as np

from sparring.compiling import Record, Records, compiler, rule

NONE = -1
_NODE = np.dtype(
    [
        ("parent", np.int32),  # the edge that leads here
        ("sibling", np.int32),  # another outcome of that edge
        ("first", np.int32),  # its edges are `count` from this one on
        ("count", np.int32),
        ("mover", np.int32),
        ("visits", np.int32),
        ("value", np.float32),  # the network's, for the mover
    ]
)
_EDGE = np.dtype(
    [
        ("node", np.int32),
        ("action", np.int32),
        ("child", np.int32),  # the latest outcome
        ("outcomes", np.int32),
        ("by_chance", np.int32),
        ("visits", np.int32),
        ("total", np.float32),  # of the returns that followed, for the node's mover
        ("logit", np.float32),
        ("prior", np.float32),
        ("noise", np.float32),  # Gumbel's, at a root
        ("value", np.float32),  # this and the next are written by `_improve`
        ("improved", np.float32),
    ]
)
_VISITS_OFFSET = 50  # the paper's c_visit
_WIDENING = 2  # an edge has up to this many outcomes, times the root of its visits
_compiled = compiler(__file__)


class Forest:
    """The first M nodes are the roots."""

    def __init__(self, roots: int, simulations: int, seats: int, *, discount: float, value_weight: float) -> None:
        """`value_weight` turns a difference in value into one of logits, for each visit of the most visited move."""
        self._roots, self._discount, self._value_weight = roots, discount, value_weight
        self._nodes, self._edges = np.empty(roots * (simulations + 1), _NODE), np.empty(0, _EDGE)
        self._rewards = np.empty((len(self._nodes), seats), np.float32)  # of the move that leads to each node
        self._node_count = self._edge_count = 0

    def add(
        self,
        parents: np.ndarray,  # [n] edges, or NONE for roots
        movers: np.ndarray,  # [n]
        by_chance: np.ndarray,  # [n]
        rewards: np.ndarray,  # [n, S]
        legal: np.ndarray,  # [n, A]
        logits: np.ndarray,  # [n, A] log-probabilities
        values: np.ndarray,  # [n, S]
    ) -> None:
        """Adds nodes, and passes their values up to the roots."""
        first_node, first_edge = self._node_count, self._edge_count
        self._node_count += len(parents)
        self._edge_count += int(np.count_nonzero(legal))
        if self._edge_count > len(self._edges):
            self._edges, earlier = np.empty(4 * self._edge_count, _EDGE), self._edges[:first_edge]
            self._edges.view(np.int32)[: earlier.nbytes // 4] = earlier.view(np.int32)  # far faster than by fields
        self._rewards[first_node : self._node_count] = rewards
        tree = self._nodes, self._edges, self._rewards, self._discount
        _add(*tree, first_node, first_edge, parents, movers, by_chance, legal, logits, values)

    def add_noise(self, rng: np.random.Generator, scale: float) -> None:
        """Call it while there are only roots."""
        self._edges["noise"][: self._edge_count] = rng.gumbel(scale=scale, size=self._edge_count)

    def select(self, visits: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """One simulation of each root, through its best move among those that have `visits` [M].

        It gives the moves to try, as [n] roots, nodes, edges and actions. A simulation that meets the end of the match
        needs none.
        """
        tree = self._nodes, self._edges, self._rewards, self._discount
        found = _select(*tree, self._value_weight, visits)
        roots = np.flatnonzero(found != NONE)
        edges = found[roots]
        return roots, self._edges["node"][edges], edges, self._edges["action"][edges]

    def movers(self, nodes: np.ndarray) -> np.ndarray:
        return self._nodes["mover"][nodes]

    def result(self, choices: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Each root's move [M], and its improved policy, visits and values [M, A]."""
        actions = _choose(self._nodes, self._edges, self._value_weight, self._roots)
        edges = self._edges[: self._nodes["count"][: self._roots].sum()]
        policy, visits, values = table = np.zeros((3, self._roots, choices), np.float32)
        table[:, edges["node"], edges["action"]] = edges["improved"], edges["visits"], edges["value"]
        return actions, policy, visits, values


@_compiled
def _add(
    nodes: Records,
    edges: Records,
    rewards: np.ndarray,
    discount: float,
    first_node: int,
    first_edge: int,
    parents: np.ndarray,
    movers: np.ndarray,
    by_chance: np.ndarray,
    legal: np.ndarray,
    logits: np.ndarray,
    values: np.ndarray,
) -> None:
    end = first_edge
    for row in range(len(parents)):
        number = first_node + row
        node = nodes[number]
        node.parent, node.sibling, node.first, node.visits = parents[row], NONE, end, 0
        node.mover, node.value = movers[row], values[row, movers[row]]
        for action in range(legal.shape[1]):
            if legal[row, action]:
                edge = edges[end]
                edge.node, edge.action, edge.child = number, action, NONE
                edge.outcomes = edge.by_chance = edge.visits = 0
                edge.total = edge.noise = 0
                edge.logit, edge.prior = logits[row, action], max(math.exp(logits[row, action]), 1e-20)
                end += 1
        node.count = end - node.first
        if node.parent != NONE:
            edge = edges[node.parent]
            node.sibling, edge.child, edge.by_chance = edge.child, number, by_chance[row]
            edge.outcomes += 1
            _back_up(nodes, edges, rewards, discount, number, values[row].copy())


@_compiled
def _select(
    nodes: Records, edges: Records, rewards: np.ndarray, discount: float, value_weight: float, visits: np.ndarray
) -> np.ndarray:
    found = np.full(len(visits), NONE)
    for root in range(len(visits)):
        chosen = _best_at_root(nodes[root], edges, value_weight, visits[root])
        child = _outcome(nodes, edges[chosen])
        while child != NONE and nodes[child].count:
            chosen = _most_owed(nodes[child], edges, value_weight)
            child = _outcome(nodes, edges[chosen])
        if child == NONE:
            found[root] = chosen
        else:
            _back_up(nodes, edges, rewards, discount, child, np.zeros(rewards.shape[1], np.float32))
    return found


@_compiled
def _choose(nodes: Records, edges: Records, value_weight: float, roots: int) -> np.ndarray:
    actions = np.empty(roots, np.int64)
    for root in range(roots):
        most = _improve(nodes[root], edges, value_weight)
        actions[root] = edges[_best_at_root(nodes[root], edges, value_weight, most)].action
    return actions


@rule
def _back_up(
    nodes: Records, edges: Records, rewards: np.ndarray, discount: float, number: int, returns: np.ndarray
) -> None:
    while nodes[number].parent != NONE:
        for seat in range(len(returns)):
            returns[seat] = rewards[number, seat] + discount * returns[seat]
        nodes[number].visits += 1
        edge = edges[nodes[number].parent]
        number = edge.node
        edge.visits += 1
        edge.total += returns[nodes[number].mover]


@rule
def _outcome(nodes: Records, edge: Record) -> int:
    """The least visited child, or NONE if it is time for a new one. Each was an equally likely sample."""
    if edge.by_chance and edge.outcomes < _WIDENING * math.sqrt(edge.visits):
        return NONE
    least = child = edge.child
    while child != NONE:
        if nodes[child].visits < nodes[least].visits:
            least = child
        child = nodes[child].sibling
    return least


@rule
def _improve(node: Record, edges: Records, value_weight: float) -> int:
    """Writes each edge's completed value and the improved policy (equations 10, 11 and 33). Gives the most visits."""
    own = range(node.first, node.first + node.count)
    visits, most, tried, weighted = 0, 0, 0.0, 0.0
    for number in own:
        edge = edges[number]
        if edge.visits:
            edge.value = edge.total / edge.visits
            visits, most = visits + edge.visits, max(most, edge.visits)
            tried, weighted = tried + edge.prior, weighted + edge.prior * edge.value
    untried = (node.value + visits * weighted / tried) / (1 + visits) if visits else node.value
    highest, total = -math.inf, 0.0
    for number in own:
        edge = edges[number]
        if not edge.visits:
            edge.value = untried
        edge.improved = _score(edge, value_weight, most)
        highest = max(highest, edge.improved)
    for number in own:
        edges[number].improved = math.exp(edges[number].improved - highest)
        total += edges[number].improved
    for number in own:
        edges[number].improved /= total
    return most


@rule
def _score(edge: Record, value_weight: float, most_visits: int) -> float:
    return edge.logit + (_VISITS_OFFSET + most_visits) * value_weight * edge.value


@rule
def _best_at_root(node: Record, edges: Records, value_weight: float, visits: int) -> int:
    most, best, highest = _improve(node, edges, value_weight), node.first, -math.inf
    for number in range(node.first, node.first + node.count):
        score = edges[number].noise + _score(edges[number], value_weight, most)
        if edges[number].visits == visits and score > highest:
            best, highest = number, score
    return best


@rule
def _most_owed(node: Record, edges: Records, value_weight: float) -> int:
    """The edge whose share of the visits is furthest below the improved policy's (equation 14)."""
    _improve(node, edges, value_weight)
    best, highest = node.first, -math.inf
    for number in range(node.first, node.first + node.count):
        owed = edges[number].improved - edges[number].visits / node.visits  # the node's first visit took no edge
        if owed > highest:
            best, highest = number, owed
    return best
