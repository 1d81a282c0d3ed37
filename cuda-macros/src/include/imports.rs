//! Puts a user's own types in the place of generated ones.

use super::input::Import;
use super::tree::ModuleTree;
use crate::check::{Forms, Place, Request, Rigor};
use crate::mapping::{MappedType, Mapping};
use crate::names::{item_ident, item_name};
use crate::scope::Scope;
use crate::{record, values};
use cuda_image::__private::did_you_mean;
use cuda_image::__private::manifest::{HostType, Manifest, TypeDef};
use cuda_image::Type;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use std::collections::BTreeSet;
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Error, Ident, Result};

/// An import, with the C++ type that it stands for.
pub struct ResolvedImport<'a> {
    /// What messages call it, where they point.
    name: Ident,
    /// The item that gives the user's type its [`local_name`].
    item: TokenStream,
    is_unchecked: bool,
    pub definition: &'a TypeDef,
}

fn local_name(index: usize, name: &Ident) -> Ident {
    format_ident!("__Import{index}", span = name.span())
}

/// Finds the C++ type of each import, and then adds the types that the build script has mapped.
pub fn resolve<'a>(
    imports: &[Import],
    mapping: &Mapping,
    manifest: &'a Manifest,
    owner: &str,
) -> Result<Vec<ResolvedImport<'a>>> {
    let mut resolved = Vec::new();
    for Import { name, path, is_unchecked } in imports {
        let (definition, local) = (find_type(name, manifest, owner)?, local_name(resolved.len(), name));
        let item = quote!(use #path as #local;);
        resolved.push(ResolvedImport { name: name.clone(), item, is_unchecked: *is_unchecked, definition });
    }
    for definition in &manifest.types {
        let Some(MappedType { rust, is_unchecked, .. }) = mapping.type_for(definition) else { continue };
        if resolved.iter().all(|import| import.definition.name != definition.name) {
            let mut name = item_ident(item_name(&definition.path));
            name.set_span(rust.span());
            let local = local_name(resolved.len(), &name);
            let item = quote!(type #local = #rust;);
            resolved.push(ResolvedImport { name, item, is_unchecked: *is_unchecked, definition });
        }
    }
    Ok(resolved)
}

/// The type whose path, joined by `_`, is `name`, or else the only type that has this name in any namespace.
fn find_type<'a>(name: &Ident, manifest: &'a Manifest, owner: &str) -> Result<&'a TypeDef> {
    let wanted = name.unraw().to_string();
    let types = &manifest.types;
    if let Some(definition) = types.iter().find(|definition| definition.path.join("_") == wanted) {
        return Ok(definition);
    }

    let is_called_so = |name: &str| name == wanted || item_ident(name) == wanted;
    let candidates: Vec<_> = types.iter().filter(|definition| is_called_so(item_name(&definition.path))).collect();
    let message = match candidates[..] {
        [only] => return Ok(only),
        [] => {
            let known = types.iter().map(|definition| item_name(&definition.path));
            format!("{owner} has no type `{wanted}`{}", did_you_mean(&wanted, known))
        }
        [first, ..] => format!("several types are called `{wanted}`; import it like `as {}`", first.path.join("_")),
    };
    Err(Error::new(name.span(), message))
}

/// Adds the items of each import to `tree`. `scope` is that of the bundle's own module.
pub fn add_items<'a>(
    tree: &mut ModuleTree<'a>,
    scope: Scope<'_>,
    forms: &mut Forms<'_>,
    manifest: &Manifest,
    owner: &str,
    imports: &[ResolvedImport<'a>],
) {
    let held = held_imports(scope, manifest);
    for (index, &ResolvedImport { ref name, ref item, is_unchecked, definition }) in imports.iter().enumerate() {
        let local_name = local_name(index, name);
        tree.add_to_root(item.clone());
        let request = Request {
            rust_type: &syn::parse_quote!(#local_name),
            span: name.span(),
            cpp: &HostType::Value(Type::named(&definition.name, definition.size, definition.align)),
            subject: &format!("`{name}` stands for the C++ type `{}`", definition.name),
            note: &format!("it is in {owner}"),
            rigor: Rigor::Exact,
            place: Place::Memory,
            is_unchecked,
        };
        if held.contains(&index) {
            tree.add_to_root(request.validity(forms, &values::validity_constant(index)));
            tree.add_to_root(values::describe_import(scope, index, &local_name, definition));
        } else {
            tree.add_to_root(request.assertion(forms));
        }

        let root = scope.for_item(&definition.path).root();
        tree.add(&definition.path, record::alias(definition, &quote!(#root #local_name)));
    }
}

/// The indices of the imports that a generated struct or a variable holds.
///
/// Generated code makes values only of these, so only their valid values need to be described.
fn held_imports(scope: Scope<'_>, manifest: &Manifest) -> BTreeSet<usize> {
    let mut held = BTreeSet::new();
    for definition in &manifest.types {
        if !scope.is_imported(definition) {
            let ty = Type::named(&definition.name, definition.size, definition.align);
            values::add_held_imports(scope, &ty, &mut held);
        }
    }
    for variable in &manifest.variables {
        values::add_held_imports(scope, &variable.ty, &mut held);
    }
    held
}
