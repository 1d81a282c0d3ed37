//! The text that an old prepared bundle was made from, in which its format looks for signs of a fault.

use super::tree::Tree;
use crate::plan::Plan;
use cuda_image::__private::manifest::Origin;
use std::fs;

/// The user's files that a bundle was made from.
pub struct StoredSources<'a> {
    pub tree: &'a Tree,
    pub origin: &'a Origin,
    /// All of them, one after the other.
    pub text: String,
}

impl<'a> StoredSources<'a> {
    pub fn read(tree: &'a Tree, origin: &'a Origin) -> Self {
        let files =
            origin.files.keys().filter_map(|name| fs::read(tree.path(name)).ok()).filter(|bytes| !bytes.contains(&0));
        let text = String::from_utf8_lossy(&Vec::from_iter(files).join(&b'\n')).replace('\u{feff}', "");
        Self { tree, origin, text }
    }

    /// Whether one of the files has this text.
    pub fn mention(&self, text: &str) -> bool {
        self.text.contains(text)
    }

    /// Whether a file other than the plan's inputs has this text.
    pub fn has_header_with(&self, plan: &Plan, text: &str) -> bool {
        let mut headers =
            self.origin.files.keys().filter(|name| plan.inputs.iter().all(|input| input.name() != **name));
        headers.any(|name| fs::read_to_string(self.tree.path(name)).is_ok_and(|header| header.contains(text)))
    }
}
