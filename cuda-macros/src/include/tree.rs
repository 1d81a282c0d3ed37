//! Arranges generated items into Rust modules that mirror the C++ namespaces.

use crate::names::{item_ident, keep_long_name, parent_modules};
use proc_macro2::TokenStream;
use quote::quote;
use std::collections::BTreeMap;

/// A module's items, and the modules within it.
#[derive(Default)]
pub struct ModuleTree<'a> {
    items: TokenStream,
    children: BTreeMap<&'a str, ModuleTree<'a>>,
}

impl<'a> ModuleTree<'a> {
    /// Adds an item to the module that its path leads to. The path ends in the item's own name.
    pub fn add(&mut self, path: &'a [String], item: TokenStream) {
        let mut module = self;
        for name in parent_modules(path) {
            module = module.children.entry(name).or_default();
        }
        module.items.extend([item]);
    }

    /// Adds items to the outermost module.
    pub fn add_to_root(&mut self, items: TokenStream) {
        self.items.extend(items);
    }

    /// The nested modules by name, and then the items in the order in which they were added.
    pub fn into_tokens(self) -> TokenStream {
        let mut contents = Vec::new();
        for (namespace, child) in self.children {
            let doc = format!("The C++ namespace `{namespace}`.");
            let name = item_ident(namespace);
            let items = child.into_tokens();
            contents.push(quote!(#[doc = #doc] pub mod #name { #items }));
            contents.push(keep_long_name(namespace));
        }
        contents.push(self.items);
        TokenStream::from_iter(contents)
    }
}
