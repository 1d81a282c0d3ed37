//! Spells C++ types in Rust, from within one of the modules that `include_fatbin!` generates.
//!
//! The macro does not know where in the crate it was called, so a generated type is named by a relative path, which depends
//! on the module that uses it.

use crate::names::{self, item_ident};
use cuda_image::__private::manifest::TypeDef;
use cuda_image::Type;
use proc_macro2::{Literal, TokenStream};
use quote::quote;
use std::collections::HashMap;

/// The bundle's types, as seen from one generated module.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub runtime: &'a TokenStream,
    /// The bundle's structs, unions and enums, by C++ name.
    pub types: &'a HashMap<&'a str, &'a TypeDef>,
    /// The index of each import, by the C++ name of the type that it stands for.
    pub imports: &'a HashMap<&'a str, usize>,
    /// How far this module is below the bundle's own.
    pub depth: usize,
}

impl Scope<'_> {
    /// The scope of the module that holds an item. `path` starts at the bundle's own module.
    pub fn for_item(self, path: &[String]) -> Self {
        Self { depth: names::parent_modules(path).len(), ..self }
    }

    /// Whether an import stands in for this type.
    pub fn is_imported(self, definition: &TypeDef) -> bool {
        self.imports.contains_key(definition.name.as_str())
    }

    /// The path to the bundle's own module, with its last `::`.
    pub fn root(self) -> TokenStream {
        let supers = (0..self.depth).map(|_| quote!(super::));
        quote!(self:: #(#supers)*)
    }

    pub fn rust_type(self, ty: &Type) -> TokenStream {
        let runtime = self.runtime;
        match ty {
            Type::Scalar(scalar) => names::scalar(runtime, *scalar),
            Type::ConstPointer(pointee) => {
                let pointee = self.rust_type(pointee);
                quote!(#runtime::ConstPtr<#pointee>)
            }
            Type::MutPointer(pointee) => {
                let pointee = self.rust_type(pointee);
                quote!(#runtime::MutPtr<#pointee>)
            }
            Type::Array(element, len) => {
                let element = self.rust_type(element);
                let len = Literal::u64_unsuffixed(*len);
                quote!([#element; #len])
            }
            Type::Named { name, .. } if self.types.contains_key(name.as_str()) => {
                let root = self.root();
                let definition = self.types[name.as_str()];
                let segments = definition.path.iter().map(|segment| item_ident(segment));
                quote!(#root #(#segments)::*)
            }
            Type::Void => quote!(#runtime::Void),
            _ => {
                let size = Literal::u64_unsuffixed(ty.size());
                quote!(#runtime::Untyped<#size>)
            }
        }
    }
}
