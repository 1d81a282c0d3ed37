//! The macros, constants and types that a source is asked to give to Rust.

use crate::base::error::{Result, bail};
use crate::base::words::is_identifier;

/// A qualified name, such as `geo::EPS` or `Config<float>::TILE`.
#[derive(Clone, PartialEq, Debug)]
pub struct Export(pub String);

impl Export {
    /// `label` names the source.
    pub fn new(name: &str, label: &str) -> Result<Self> {
        let name = name.trim().trim_start_matches("::");
        let is_of_name = |c: char| c.is_alphanumeric() || " _:<>,*-".contains(c);
        let first_word = name.split([':', '<']).next().unwrap_or_default();
        let is_balanced = name.matches('<').count() == name.matches('>').count();
        if !name.chars().all(is_of_name) || !is_identifier(first_word) || !is_balanced {
            bail!(
                "cannot export {name:?} from {label}; give the name of a macro, a constant or a type, like \"geo::EPS\""
            );
        }
        Ok(Self(name.to_owned()))
    }

    /// The words before and after the name, in the line that has the preprocessor expand it. `sizeof` takes a type and a value alike.
    pub fn frame(&self) -> [String; 2] {
        [
            "static_assert(sizeof(\"cuda-build export\") && sizeof(".to_owned(),
            format!("), \"cuda-build export {}\");", self.0),
        ]
    }

    /// Prepared code stores this, and the compiler's messages give it as the file.
    pub fn describe(&self) -> String {
        format!("export {}", self.0)
    }
}
