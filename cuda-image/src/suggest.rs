/// "; did you mean ...?" with up to three of the nearest `names`, or nothing if there are none.
pub fn did_you_mean<'a>(wanted: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    // Longer names are compared by their start, which keeps the cost bounded.
    let prepare = |name: &str| name.to_lowercase().chars().take(128).collect::<Vec<_>>();
    let wanted = prepare(wanted);
    let mut ranked: Vec<_> = names.into_iter().map(|name| (distance(&wanted, &prepare(name)), name)).collect();
    ranked.sort_unstable();
    ranked.dedup();
    let Some(&(best, _)) = ranked.first() else { return String::new() };
    let near = ranked.iter().take(3).filter(|(distance, _)| *distance <= best + 1);
    format!("; did you mean {}?", near.map(|(_, name)| format!("`{name}`")).collect::<Vec<_>>().join(" or "))
}

fn distance(a: &[char], b: &[char]) -> usize {
    let mut row: Vec<usize> = (0..=b.len()).collect();
    for (i, x) in a.iter().enumerate() {
        let mut diagonal = std::mem::replace(&mut row[0], i + 1);
        for (j, y) in b.iter().enumerate() {
            let best = (diagonal + usize::from(x != y)).min(row[j] + 1).min(row[j + 1] + 1);
            diagonal = std::mem::replace(&mut row[j + 1], best);
        }
    }
    row[b.len()]
}
