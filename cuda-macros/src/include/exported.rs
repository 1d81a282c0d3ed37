//! Generates the constants and the type aliases that `export` has asked for.

use super::tree::ModuleTree;
use crate::names::{item_ident, item_name, keep_long_name, parent_modules};
use crate::scope::Scope;
use cuda_image::__private::manifest::{Body, Exported, Manifest};
use cuda_image::{Scalar, Type};
use proc_macro2::{Literal, TokenStream};
use quote::quote;

pub fn add<'a>(tree: &mut ModuleTree<'a>, scope: Scope<'_>, manifest: &'a Manifest) {
    for exported @ Exported { path, name, .. } in &manifest.exported {
        let (own, doc) = (item_name(path), format!("The C++ `{name}`."));
        let Some(owner) = manifest.types.iter().find(|definition| definition.path == parent_modules(path)) else {
            let item = define(scope.for_item(path), exported, own);
            tree.add(path, quote!(#[doc = #doc] #item));
            tree.add(path, keep_long_name(own));
            continue;
        };
        let (inner, owner_name) = (scope.for_item(&owner.path), item_name(&owner.path));
        let is_enumerator = matches!(owner.body, Body::Enum { .. });
        if scope.is_imported(owner) {
            // Another crate's type can be given no constant.
            let item = define(inner, exported, &format!("{owner_name}_{own}"));
            tree.add(&owner.path, quote!(#[doc = #doc] #item));
        } else if !is_enumerator {
            let (item, owner_name) = (define(inner, exported, own), item_ident(owner_name));
            tree.add(&owner.path, quote!(impl #owner_name { #[doc = #doc] #item }));
        }
    }
}

fn define(scope: Scope<'_>, exported: &Exported, name: &str) -> TokenStream {
    let (name, ty) = (item_ident(name), scope.rust_type(&exported.ty));
    let Some(bytes) = &exported.value else { return quote!(pub type #name = #ty;) };
    let value = match exported.number() {
        Some(number) => number.parse().expect("a number is a token"),
        None if exported.ty == Type::Scalar(Scalar::Bool) => {
            let flag = bytes != &[0];
            quote!(#flag)
        }
        None => {
            let (bytes, len) = (Literal::byte_string(bytes), bytes.len());
            // The compiler checks that they are a value of the type.
            quote!(unsafe { ::core::mem::transmute::<[::core::primitive::u8; #len], #ty>(*#bytes) })
        }
    };
    quote!(pub const #name: #ty = #value;)
}
