// Following an edge. The graph is undirected and stored over stocks; a table turns a day's stock into its row.

#import gat

#bind neighbours words // [edges]: a stock in the low 16 bits, and above them a bit for each kind of relation

struct Neighbour {
    present: bool,
    row: u32, // the node's own for an absent neighbour, whose weight must then be zero
    kinds: u32,
}

fn neighbour(unit: Unit, edge: u32) -> Neighbour {
    let word = load_word_neighbours(edge);
    let row = table(unit.day + (word & 0xffffu));
    return Neighbour(row != NONE, select(row, unit.row, row == NONE), word >> 16u);
}
