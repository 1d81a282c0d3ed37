//! Aligned columns.

/// The rows, indented, under a head. A column whose head starts with `>` is aligned to the right.
pub fn table<const N: usize>(head: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let titles = head.iter().any(|title| !title.is_empty()).then(|| head.map(|title| title.replace('>', "")));
    let rows: Vec<_> = titles.into_iter().chain(rows).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    // The last column can be very wide, and needs no padding.
    let widths: [usize; N] = std::array::from_fn(|column| if column + 1 < N { width(column).min(200) } else { 0 });
    let line = |row: &[String; N]| {
        let cell = |((text, width), head): ((&String, usize), &str)| match head.starts_with('>') {
            true => format!("  {text:>width$}"),
            false => format!("  {text:<width$}"),
        };
        // Names come from the file, and must not steer the terminal.
        let cells: String = row.iter().zip(widths).zip(head).map(cell).collect();
        cells.trim_end().replace(char::is_control, "?") + "\n"
    };
    rows.iter().map(line).collect()
}
