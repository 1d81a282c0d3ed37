//! Puts a message together at compile time, where nothing can be formatted or allocated.

/// In bytes. A longer message is cut.
const CAPACITY: usize = 2048;

/// A message, which is empty if all is well.
pub struct Report {
    bytes: [u8; CAPACITY],
    len: usize,
}

impl Report {
    pub(super) const EMPTY: Self = Self { bytes: [0; CAPACITY], len: 0 };

    pub(super) const fn text(&mut self, text: &str) -> &mut Self {
        let mut rest = text.as_bytes();
        while let [byte, later @ ..] = rest {
            self.byte(*byte);
            rest = later;
        }
        self
    }

    pub(super) const fn code(&mut self, code: &str) -> &mut Self {
        self.text("`").text(code).text("`")
    }

    pub(super) const fn number(&mut self, number: usize) -> &mut Self {
        if number >= 10 {
            self.number(number / 10);
        }
        self.byte(b'0' + (number % 10) as u8);
        self
    }

    const fn byte(&mut self, byte: u8) {
        if self.len < CAPACITY {
            self.bytes[self.len] = byte;
            self.len += 1;
        }
    }

    /// The message, if there is one.
    pub const fn message(&self) -> Option<&str> {
        let mut len = self.len;
        while len > 0 {
            // The cut may have split a character.
            match std::str::from_utf8(self.bytes.split_at(len).0) {
                Ok(message) => return Some(message),
                Err(error) => len = error.valid_up_to(),
            }
        }
        None
    }
}

#[test]
fn a_long_message_is_cut_between_characters() {
    let mut report = Report::EMPTY;
    assert_eq!(report.message(), None);
    report.number(1203).code("x").text(&"ö".repeat(CAPACITY));
    let message = report.message().unwrap();
    assert!(message.starts_with("1203`x`ö") && message.len() == CAPACITY - 1);
}
