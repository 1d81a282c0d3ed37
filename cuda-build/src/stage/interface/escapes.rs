//! Restores the letters outside ASCII in names.
//!
//! The front end writes `é` as `_u00e9`, which is also a name that a user can write.

use memchr::memmem;

/// Turns the front end's names back into those of one source.
#[derive(Clone, Copy)]
pub struct Escapes<'a> {
    /// The preprocessed text, in which a real `é` is never written that way.
    pub text: &'a [u8],
}

impl Escapes<'_> {
    /// `name` with the real letters in each of its words.
    pub fn undo(self, name: &str) -> String {
        let is_in_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let mut real = String::new();
        for piece in name.split_inclusive(|c| !is_in_word(c)) {
            let word = piece.trim_end_matches(|c| !is_in_word(c));
            let separator = &piece[word.len()..];
            let unescaped = with_letters(word);
            let is_written_so = unescaped == word || memmem::find(self.text, word.as_bytes()).is_some();
            real += if is_written_so { word } else { &unescaped };
            real += separator;
        }
        real
    }
}

/// `word` with everything that looks like an escape replaced.
fn with_letters(word: &str) -> String {
    let mut out = String::new();
    let mut rest = word;
    while let Some(first) = rest.chars().next() {
        let (letter, len) = escape(rest).unwrap_or((first, first.len_utf8()));
        out.push(letter);
        rest = &rest[len..];
    }
    out
}

/// The letter that `text` starts with an escape of, and that escape's length.
fn escape(text: &str) -> Option<(char, usize)> {
    let len = match text.get(..2)? {
        "_u" => 6,
        "_U" => 10,
        _ => return None,
    };
    let letter = char::from_u32(u32::from_str_radix(text.get(2..len)?, 16).ok()?)?;
    (!letter.is_ascii()).then_some((letter, len))
}

/// `name` for C++ source, whatever encoding the compiler assumes.
pub fn in_source(name: &str) -> String {
    name.chars().map(|c| if c.is_ascii() { c.to_string() } else { format!("\\U{:08x}", u32::from(c)) }).collect()
}

#[test]
fn only_real_escapes_are_undone() {
    let escapes = Escapes { text: b"int to_u16be;" };
    let name = escapes.undo("Gr_u00f6_u00dfe<to_u16be, x_u32>::_u6570_U00020000");
    assert_eq!(name, "Größe<to_u16be, x_u32>::数𠀀");
    assert_eq!(in_source("aö"), "a\\U000000f6");
}
