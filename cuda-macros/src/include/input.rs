//! Parses the arguments of `include_fatbin!` and `include_library!`.

use proc_macro2::{TokenStream, TokenTree};
use quote::quote;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Error, Ident, ItemUse, LitStr, Result, Token, Visibility};
use syn::{UseName, UsePath, UseRename, UseTree};

pub struct Input {
    /// `$crate`.
    pub runtime: TokenTree,
    /// The name of the bundle or the library.
    pub product: LitStr,
    /// Without a module, the macro is an expression that gives the bundle.
    pub module: Option<Module>,
}

/// The module to generate, as the user declared it.
pub struct Module {
    pub attributes: Vec<Attribute>,
    pub visibility: Visibility,
    pub name: Ident,
    pub imports: Vec<Import>,
}

/// A user's type that stands in for a generated one.
pub struct Import {
    /// The name of the generated type.
    pub name: Ident,
    /// The path of the user's type.
    pub path: TokenStream,
    pub is_unchecked: bool,
}

impl Parse for Input {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let runtime = input.parse()?;
        input.parse::<Token![;]>()?;
        if input.peek(LitStr) {
            return Ok(Self { runtime, product: input.parse()?, module: None });
        }

        let attributes = input.call(Attribute::parse_outer)?;
        let visibility = input.parse()?;
        let name = parse_module_name(input).map_err(|error| {
            Error::new(error.span(), "expected `mod name`, `mod name = \"bundle\"` or `\"bundle\"`")
        })?;
        let equals: Option<Token![=]> = input.parse()?;
        let product = match equals {
            Some(_) => input.parse()?,
            None => LitStr::new(&name.unraw().to_string(), name.span()),
        };
        let imports = if input.peek(syn::token::Brace) { parse_imports(input)? } else { Vec::new() };
        input.parse::<Option<Token![;]>>()?;

        let module = Module { attributes, visibility, name, imports };
        Ok(Self { runtime, product, module: Some(module) })
    }
}

/// Parses `mod name`.
fn parse_module_name(input: ParseStream<'_>) -> Result<Ident> {
    input.parse::<Token![mod]>()?;
    input.parse()
}

/// Parses the module's braces, and the `use` declarations between them.
fn parse_imports(input: ParseStream<'_>) -> Result<Vec<Import>> {
    let body;
    syn::braced!(body in input);
    let mut imports = Vec::new();
    while !body.is_empty() {
        let ItemUse { attrs, leading_colon, tree, .. } = body.parse()?;
        flatten(&quote!(#leading_colon), &tree, attrs.iter().any(crate::check::is_unchecked), &mut imports)?;
    }
    Ok(imports)
}

/// Adds an import for each type that `tree` names. `prefix` is the part of the path that comes before `tree`.
fn flatten(prefix: &TokenStream, tree: &UseTree, is_unchecked: bool, imports: &mut Vec<Import>) -> Result<()> {
    match tree {
        UseTree::Path(UsePath { ident, tree: rest, .. }) => {
            flatten(&quote!(#prefix #ident::), rest, is_unchecked, imports)?;
        }
        UseTree::Name(UseName { ident, .. }) => {
            imports.push(Import { name: ident.clone(), path: quote!(#prefix #ident), is_unchecked });
        }
        UseTree::Rename(UseRename { ident, rename, .. }) => {
            imports.push(Import { name: rename.clone(), path: quote!(#prefix #ident), is_unchecked });
        }
        UseTree::Group(group) => {
            for item in &group.items {
                flatten(prefix, item, is_unchecked, imports)?;
            }
        }
        other => return Err(Error::new_spanned(other, "name each type that is to replace a generated one")),
    }
    Ok(())
}
