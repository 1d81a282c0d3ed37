//! Finds in a preprocessed text what an exported name or an instance stands for. C++ that is put after that text has no macros.

use super::tokens::PREFIX;
use crate::plan::Export;
use memchr::memmem;

pub struct Expansion {
    pub name: String,
    /// The name itself, unless it is or has a macro.
    pub text: String,
}

/// One way to understand an [`Expansion`].
pub struct Reading {
    /// The C++ for the type that it then is or has.
    pub ty: String,
    pub is_value: bool,
}

impl Expansion {
    pub fn find(export: &Export, preprocessed: &[u8]) -> Option<Self> {
        let [before, after] = export.frame();
        // The preprocessor may break the line, and space it anew, but leaves each string as it is.
        let string_in = |words: &str| words.split('"').nth(1).map(|string| format!("\"{string}\""));
        let end = memmem::rfind(preprocessed, string_in(&after)?.as_bytes())?;
        let start = memmem::rfind(&preprocessed[..end], string_in(&before)?.as_bytes())?;
        let line = as_one_line(&preprocessed[start..end]);
        let text = line.split_once("sizeof")?.1.split_once('(')?.1.rsplit_once(')')?.0;
        Some(Self { name: export.0.clone(), text: text.trim().to_owned() })
    }

    /// In the order to try them. The last is for a reference, and loses a name such as `size_t`.
    pub fn readings(&self) -> impl Iterator<Item = Reading> {
        let text = &self.text;
        let as_value = [format!("decltype({text})"), format!("{PREFIX}object<decltype({text})>::type")];
        let as_value = as_value.map(|ty| Reading { ty, is_value: true });
        as_value.into_iter().chain([Reading { ty: text.clone(), is_value: false }])
    }
}

/// The instance whose address the wrapper's `function` returns.
pub fn of_instance(function: &str, preprocessed: &[u8]) -> Option<String> {
    let definition = &preprocessed[memmem::rfind(preprocessed, format!("{function}()").as_bytes())?..];
    Some(as_one_line(&definition[..memchr::memchr(b';', definition)?]).split_once('&')?.1.to_owned())
}

fn as_one_line(text: &[u8]) -> String {
    Vec::from_iter(String::from_utf8_lossy(text).lines().filter(|line| !line.starts_with('#'))).join(" ")
}

#[test]
fn line_markers_inside_an_expansion_are_left_out() {
    let export = Export("MOST".to_owned());
    let text = export.frame().join("\n# 1 \"export MOST\" 3 4\n(sizeof(int) *\n 2)\n# 1 \"export MOST\"\n");
    assert_eq!(Expansion::find(&export, text.as_bytes()).unwrap().text, "(sizeof(int) *  2)");
}
