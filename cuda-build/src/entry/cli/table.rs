//! Lays out a report's tables.

/// No cell is padded to more characters than this.
const MAX_WIDTH: usize = 200;

/// The rows, indented, under a head. A column whose head starts with `>` is aligned to the right.
pub fn table<const N: usize>(head: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut all_rows = Vec::new();
    if head.iter().any(|title| !title.is_empty()) {
        all_rows.push(head.map(|title| title.replace('>', "")));
    }
    all_rows.extend(rows);

    // The last column can be very wide, and needs no padding.
    let mut widths = [0; N];
    for column in 0..N - 1 {
        let widest = all_rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        widths[column] = widest.min(MAX_WIDTH);
    }
    all_rows.iter().map(|row| line(row, &head, &widths)).collect()
}

fn line(row: &[String], head: &[&str], widths: &[usize]) -> String {
    let mut line = String::new();
    for (column, cell) in row.iter().enumerate() {
        let width = widths[column];
        if head[column].starts_with('>') {
            line += &format!("  {cell:>width$}");
        } else {
            line += &format!("  {cell:<width$}");
        }
    }
    // Names come from the file, and must not steer the terminal.
    line.trim_end().replace(char::is_control, "?") + "\n"
}
