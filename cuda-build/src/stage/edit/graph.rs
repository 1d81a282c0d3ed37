//! Gives each definition of a program a fingerprint that covers all that it refers to.
//!
//! A fingerprint stays the same when lines move, and when the compiler numbers its own names differently.

use crate::syntax::Piece;
use std::collections::HashMap;

pub struct Graph<'a> {
    positions: HashMap<&'a str, usize>,
    nodes: Vec<Node<'a>>,
}

/// All the statements that declare or define one name.
struct Node<'a> {
    name: &'a str,
    /// The hash of their own text.
    digest: blake3::Hasher,
    /// The positions of the nodes that they name, in the order of the text.
    references: Vec<usize>,
}

/// What one definition depends on.
pub struct Closure<'a> {
    pub fingerprint: blake3::Hash,
    /// With its own.
    pub names: Vec<&'a str>,
}

impl<'a> Graph<'a> {
    /// `is_numbered` tells the names that the compiler has made up. Each counts only by where it first appears.
    pub fn new(statements: &[(&'a str, &[Piece<'a>])], is_numbered: fn(&str) -> bool) -> Self {
        let mut graph = Self { positions: HashMap::new(), nodes: Vec::new() };
        for &(name, _) in statements {
            graph.positions.entry(name).or_insert_with(|| {
                graph.nodes.push(Node { name, digest: blake3::Hasher::new(), references: Vec::new() });
                graph.nodes.len() - 1
            });
        }
        for (name, pieces) in statements {
            graph.add(graph.positions[name], pieces, is_numbered);
        }
        graph
    }

    fn add(&mut self, position: usize, pieces: &[Piece<'a>], is_numbered: fn(&str) -> bool) {
        let node = &mut self.nodes[position];
        let mut text = String::new();
        let mut numbered = HashMap::new();
        for piece in pieces {
            let name = match *piece {
                Piece::Text(plain) => {
                    text.push_str(plain);
                    continue;
                }
                Piece::Name(name) => name,
            };
            if let Some(&other) = self.positions.get(name) {
                text.push('\u{1}');
                node.references.push(other);
            }
            if is_numbered(name) {
                let next = numbered.len();
                text.push_str(numbered.entry(name).or_insert_with(|| format!("\0{next}\0")));
            } else {
                text.push_str(name);
            }
        }
        node.digest.update(blake3::hash(text.as_bytes()).as_bytes());
    }

    /// The closure of every definition, by its name.
    pub fn closures(&self) -> HashMap<&'a str, Closure<'a>> {
        let summaries: Vec<_> = self.nodes.iter().map(Summary::of).collect();
        self.positions.iter().map(|(&name, &position)| (name, self.closure(position, &summaries))).collect()
    }

    fn closure(&self, start: usize, summaries: &[Summary]) -> Closure<'a> {
        let mut found = vec![start];
        let mut ranks = vec![None; self.nodes.len()];
        ranks[start] = Some(0);
        let mut description = Vec::new();
        let mut next = 0;
        while let Some(&position) = found.get(next) {
            next += 1;
            description.extend_from_slice(summaries[position].digest.as_bytes());
            for &other in &summaries[position].references {
                let rank = *ranks[other].get_or_insert_with(|| {
                    found.push(other);
                    found.len() - 1
                });
                description.extend_from_slice(&rank.to_le_bytes());
            }
        }
        let names = found.iter().map(|&position| self.nodes[position].name).collect();
        Closure { fingerprint: blake3::hash(&description), names }
    }
}

/// A node, as the closures that it is in need it.
struct Summary {
    digest: blake3::Hash,
    /// Each only once.
    references: Vec<usize>,
}

impl Summary {
    fn of(node: &Node<'_>) -> Self {
        let mut references = Vec::new();
        for position in &node.references {
            if !references.contains(position) {
                references.push(*position);
            }
        }
        Self { digest: node.digest.finalize(), references }
    }
}

#[cfg(test)]
mod tests {
    use super::Piece::{Name, Text};
    use super::*;

    fn fingerprint_of_k(statements: &[(&str, &[Piece<'_>])]) -> blake3::Hash {
        Graph::new(statements, |name| name.starts_with('$')).closures()["k"].fingerprint
    }

    #[test]
    fn numbered_names_count_by_what_they_stand_for() {
        let one: &[Piece<'_>] = &[Text("one")];
        let two: &[Piece<'_>] = &[Text("two")];
        let before = fingerprint_of_k(&[("k", &[Name("$1"), Name("$2")]), ("$1", one), ("$2", two)]);
        let renumbered = fingerprint_of_k(&[("$5", two), ("$7", one), ("k", &[Name("$7"), Name("$5")]), ("x", one)]);
        let swapped = fingerprint_of_k(&[("k", &[Name("$2"), Name("$1")]), ("$1", one), ("$2", two)]);
        assert_eq!(before, renumbered);
        assert_ne!(before, swapped);
    }

    #[test]
    fn a_fingerprint_covers_a_circle_of_references() {
        let with =
            |text| fingerprint_of_k(&[("k", &[Name("f")]), ("f", &[Name("g")]), ("g", &[Name("f"), Text(text)])]);
        assert_ne!(with("1"), with("2"));
    }
}
