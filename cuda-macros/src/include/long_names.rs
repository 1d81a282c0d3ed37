//! Adds aliases that people can write, for the types whose templates give them long names.

use crate::names::{is_long, item_ident, item_name, parent_modules};
use crate::scope::Scope;
use cuda_image::Type;
use proc_macro2::TokenStream;
use quote::quote;
use std::collections::HashSet;

/// Gives the parameters' types that have long names an alias, after the kernel or function and the parameter.
pub struct Aliases {
    /// The paths of all the other items and modules.
    taken: HashSet<Vec<String>>,
}

impl Aliases {
    pub fn new<'a>(scope: Scope<'_>, items: impl IntoIterator<Item = &'a [String]>) -> Self {
        let types = scope.types.values().map(|ty| &ty.path);
        let paths = items.into_iter().map(<[String]>::to_vec).chain(types.cloned());
        Self { taken: paths.flat_map(|path| (1..=path.len()).map(move |len| path[..len].to_vec())).collect() }
    }

    /// The alias for a parameter of the item at `path`, to go in that item's module.
    pub fn of_parameter(&mut self, scope: Scope<'_>, path: &[String], parameter: &str, ty: &Type) -> TokenStream {
        let leaf = ty.leaf();
        let Type::Named { name, .. } = leaf else { return TokenStream::new() };
        if !scope.types.get(name.as_str()).is_some_and(|definition| is_long(item_name(&definition.path))) {
            return TokenStream::new();
        }
        let owner = item_ident(item_name(path)).to_string().replace("r#", "");
        let mut alias = format!("{owner}_{parameter}");
        while !self.taken.insert([parent_modules(path), &[alias.clone()]].concat()) {
            alias.push('_');
        }
        let doc = format!("The type of the parameter `{parameter}` of `{owner}`.");
        let (alias, ty) = (item_ident(&alias), scope.for_item(path).rust_type(leaf));
        quote!(#[doc = #doc] pub type #alias = #ty;)
    }
}
