//! `include_fatbin!`.

use crate::bundle::Bundle;
use crate::check::Checker;
use crate::names::{Scope, ident};
use crate::{handle, record, values};
use cuda_image::__private::did_you_mean;
use cuda_image::__private::manifest::{Body, Kernel, LayoutIds, Manifest, TypeDef};
use cuda_image::Type;
use proc_macro2::{TokenStream, TokenTree};
use quote::{format_ident, quote};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Error, Ident, ItemUse, LitStr, Result, Token, UseTree, Visibility};

pub struct Input {
    /// `$crate`.
    rt: TokenTree,
    bundle: LitStr,
    module: Option<ModuleHead>,
}

struct ModuleHead {
    attributes: Vec<Attribute>,
    visibility: Visibility,
    name: Ident,
    /// The name of each generated type to replace, and the path of its replacement.
    imports: Vec<(Ident, TokenStream)>,
}

impl Parse for Input {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let (rt, _): (_, Token![;]) = (input.parse()?, input.parse()?);
        if input.peek(LitStr) {
            return Ok(Self { rt, bundle: input.parse()?, module: None });
        }
        let (attributes, visibility) = (input.call(Attribute::parse_outer)?, input.parse()?);
        let usage =
            |error: Error| Error::new(error.span(), "expected `mod name`, `mod name = \"bundle\"` or `\"bundle\"`");
        let name: Ident = input.parse::<Token![mod]>().and_then(|_| input.parse()).map_err(usage)?;
        let bundle = match input.parse::<Option<Token![=]>>()? {
            Some(_) => input.parse()?,
            None => LitStr::new(&name.unraw().to_string(), name.span()),
        };
        let mut imports = Vec::new();
        if input.peek(syn::token::Brace) {
            let body;
            syn::braced!(body in input);
            while !body.is_empty() {
                let ItemUse { leading_colon, tree, .. } = body.parse()?;
                flatten(quote!(#leading_colon), &tree, &mut imports)?;
            }
        }
        input.parse::<Option<Token![;]>>()?;
        Ok(Self { rt, bundle, module: Some(ModuleHead { attributes, visibility, name, imports }) })
    }
}

fn flatten(prefix: TokenStream, tree: &UseTree, imports: &mut Vec<(Ident, TokenStream)>) -> Result<()> {
    match tree {
        UseTree::Path(syn::UsePath { ident, tree, .. }) => flatten(quote!(#prefix #ident::), tree, imports)?,
        UseTree::Name(syn::UseName { ident, .. }) => imports.push((ident.clone(), quote!(#prefix #ident))),
        UseTree::Rename(syn::UseRename { ident, rename, .. }) => imports.push((rename.clone(), quote!(#prefix #ident))),
        UseTree::Group(group) => group.items.iter().try_for_each(|tree| flatten(prefix.clone(), tree, imports))?,
        other => return Err(Error::new_spanned(other, "name each type that is to replace a generated one")),
    }
    Ok(())
}

/// A module's items, and the modules within it.
#[derive(Default)]
struct Tree<'a> {
    items: TokenStream,
    children: BTreeMap<&'a str, Tree<'a>>,
}

impl<'a> Tree<'a> {
    /// Adds the item with this path.
    fn add(&mut self, path: &'a [String], item: TokenStream) {
        let parents = path.iter().take(path.len().saturating_sub(1));
        parents.fold(self, |tree, name| tree.children.entry(name).or_default()).items.extend([item]);
    }

    fn into_tokens(self) -> TokenStream {
        let module = |(name, tree): (&str, Self)| {
            let (doc, name, items) = (format!("The C++ namespace `{name}`."), ident(name), tree.into_tokens());
            quote!(#[doc = #doc] pub mod #name { #items })
        };
        self.children.into_iter().map(module).chain([self.items]).collect()
    }
}

pub fn expand(input: Input) -> Result<TokenStream> {
    let (rt, bundle) = (TokenStream::from(input.rt), Bundle::find(&input.bundle.value(), input.bundle.span())?);
    let expression = bundle.expression(&rt);
    let Some(ModuleHead { attributes, visibility, name, imports }) = input.module else { return Ok(expression) };
    let items = if bundle.is_absent() { TokenStream::new() } else { items(&rt, &bundle.manifest, &imports)? };
    let doc = format!("The kernels of the CUDA bundle `{}`.", bundle.name);
    let doc = attributes.iter().all(|attribute| !attribute.path().is_ident("doc")).then(|| quote!(#[doc = #doc]));
    Ok(quote! {
        #doc
        #(#attributes)*
        #[allow(dead_code, non_camel_case_types, non_snake_case, non_upper_case_globals, clippy::all, clippy::pedantic)]
        #visibility mod #name {
            /// The bundle itself.
            pub static BUNDLE: &#rt::Bundle = #expression;
            #items
        }
    })
}

fn items(rt: &TokenStream, manifest: &Manifest, imports: &[(Ident, TokenStream)]) -> Result<TokenStream> {
    let types: HashMap<_, _> = manifest.types.iter().map(|definition| (definition.name.as_str(), definition)).collect();
    let replaced = imports.iter().map(|(name, _)| replaced_by(name, manifest)).collect::<Result<Vec<_>>>()?;
    let numbers: HashMap<_, _> = replaced.iter().map(|definition| definition.name.as_str()).zip(0..).collect();
    let scope = |path: &[String]| Scope { rt, types: &types, imports: &numbers, depth: path.len().saturating_sub(1) };
    let generated = || manifest.types.iter().filter(|definition| !numbers.contains_key(definition.name.as_str()));
    let mut tree = Tree::default();

    // We make values only of an import that a generated struct or a variable holds.
    let mut held = BTreeSet::new();
    let generated_types =
        generated().map(|definition| Type::named(&definition.name, definition.size, definition.align));
    for ty in generated_types.chain(manifest.variables.iter().map(|variable| variable.ty.clone())) {
        values::add_imports(scope(&[]), &ty, &mut held);
    }

    for (index, ((name, path), definition)) in imports.iter().zip(replaced.iter().copied()).enumerate() {
        let import = format_ident!("__Import{index}", span = name.span());
        let mut checker = Checker {
            rt,
            types: &manifest.types,
            check_fields: true,
            subject: format!("`{name}` stands for the C++ type `{}`", definition.name),
            note: format!("it is in the bundle `{}`", manifest.name),
            assertions: quote!(use #path as #import;),
        };
        checker.check_definition(name.span(), &quote!(#import), definition);
        tree.items.extend(checker.assertions);
        if held.contains(&index) {
            tree.items.extend(values::describe_import(scope(&[]), index, &import, definition));
        }
        let root = scope(&definition.path).root();
        tree.add(&definition.path, record::alias(definition, &quote!(#root #import)));
    }
    let layout_ids = LayoutIds::new(manifest);
    for definition in generated() {
        let layout_id = layout_ids.of_name(&definition.name);
        tree.add(&definition.path, record::define(scope(&definition.path), definition, layout_id));
    }
    for definition in &manifest.types {
        if let Some(former) = &definition.former_path {
            tree.add(former, record::former_name(scope(former), definition, former));
        }
    }
    for variable in &manifest.variables {
        tree.add(&variable.path, handle::variable(scope(&variable.path), variable));
    }
    let enums = manifest.types.iter().filter(|definition| matches!(definition.body, Body::Enum { .. }));
    let mut reserved = vec!["stream", "config", "BUNDLE", "Some", "None", "Ok", "Err"];
    reserved.extend(enums.map(own_name));
    for indices in alike(&manifest.kernels) {
        let path = &manifest.kernels[indices[0]].path;
        tree.add(path, handle::kernels(scope(path), manifest, &indices, &reserved));
    }
    Ok(tree.into_tokens())
}

/// The indices of the kernels, grouped by module and parameters.
fn alike(kernels: &[Kernel]) -> Vec<Vec<usize>> {
    let mut groups: HashMap<_, Vec<_>> = HashMap::new();
    for (index, kernel) in kernels.iter().enumerate() {
        let module = kernel.path.split_last().map(|(_, module)| module);
        groups.entry((module, kernel.info.params())).or_default().push(index);
    }
    let mut groups = Vec::from_iter(groups.into_values());
    groups.sort();
    groups
}

fn own_name(definition: &TypeDef) -> &str {
    definition.path.last().map_or("", String::as_str)
}

/// The type with this name or, where that is ambiguous, with this path joined by `_`.
fn replaced_by<'a>(name: &Ident, manifest: &'a Manifest) -> Result<&'a TypeDef> {
    let (text, types) = (name.unraw().to_string(), manifest.types.iter());
    let named: Vec<_> = types.clone().filter(|definition| own_name(definition) == text).collect();
    let message = match (types.clone().find(|definition| definition.path.join("_") == text), &named[..]) {
        (Some(definition), _) | (None, &[definition]) => return Ok(definition),
        (None, []) => {
            format!("the bundle `{}` has no type `{text}`{}", manifest.name, did_you_mean(&text, types.map(own_name)))
        }
        (None, [first, ..]) => {
            format!("several types are called `{text}`; import it like `as {}`", first.path.join("_"))
        }
    };
    Err(Error::new(name.span(), message))
}
