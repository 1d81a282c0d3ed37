//! Suggestions for a misspelled name.
//!
//! Given the name that was asked for and the names that exist, this module writes the "did you mean" ending of an
//! error message.

const MAX_SUGGESTIONS: usize = 3;
/// Longer names are compared by their start, which keeps the cost bounded.
const MAX_COMPARED_CHARS: usize = 128;

/// Candidates sort by distance, and then by name.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate<'a> {
    distance: usize,
    name: &'a str,
}

/// Whether two names are the same but for their case and their underscores, as `numRows` and `num_rows` are.
pub const fn differ_only_in_style(one: &str, other: &str) -> bool {
    let (mut one, mut other) = (one.as_bytes(), other.as_bytes());
    loop {
        match (one, other) {
            ([b'_', rest @ ..], _) => one = rest,
            (_, [b'_', rest @ ..]) => other = rest,
            ([first, rest @ ..], [other_first, other_rest @ ..]) if first.eq_ignore_ascii_case(other_first) => {
                (one, other) = (rest, other_rest);
            }
            _ => return one.is_empty() && other.is_empty(),
        }
    }
}

/// "; did you mean ...?" with up to three of the nearest `names`, or nothing if there are none.
pub fn did_you_mean<'a>(wanted: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    let wanted = compared_chars(wanted);
    let mut candidates = Vec::new();
    for name in names {
        let distance = edit_distance(&wanted, &compared_chars(name));
        candidates.push(Candidate { distance, name });
    }
    candidates.sort_unstable();
    candidates.dedup();

    let Some(nearest) = candidates.first() else {
        return String::new();
    };
    let mut suggestions = Vec::new();
    for candidate in candidates.iter().take(MAX_SUGGESTIONS) {
        if candidate.distance <= nearest.distance + 1 {
            suggestions.push(format!("`{}`", candidate.name));
        }
    }
    format!("; did you mean {}?", suggestions.join(" or "))
}

fn compared_chars(name: &str) -> Vec<char> {
    name.to_lowercase().chars().take(MAX_COMPARED_CHARS).collect()
}

/// The Levenshtein distance: how many characters must be replaced, inserted or deleted.
fn edit_distance(from: &[char], to: &[char]) -> usize {
    // `row[n]` is the distance between the part of `from` that has been read and the first `n` characters of `to`.
    let mut row: Vec<usize> = (0..=to.len()).collect();
    for (from_index, from_char) in from.iter().enumerate() {
        let mut diagonal = row[0];
        row[0] = from_index + 1;
        for (to_index, to_char) in to.iter().enumerate() {
            let above = row[to_index + 1];
            let by_replacing = diagonal + usize::from(from_char != to_char);
            let by_inserting = row[to_index] + 1;
            let by_deleting = above + 1;
            row[to_index + 1] = by_replacing.min(by_inserting).min(by_deleting);
            diagonal = above;
        }
    }
    row[to.len()]
}
