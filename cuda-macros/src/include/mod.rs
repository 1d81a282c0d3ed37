//! Expands `include_fatbin!`, which brings a whole bundle into a program.

mod exported;
mod imports;
pub mod input;
pub mod long_names;
pub mod tree;

use crate::bundle::{Bundle, owner};
use crate::check::Forms;
use crate::mapping::Mapping;
use crate::names::{item_name, keep_long_name};
use crate::scope::Scope;
use crate::{handle, record};
use cuda_image::__private::manifest::{Body, Kernel, LayoutIds, Manifest};
use cuda_image::Type;
use input::{Import, Input, Module};
use long_names::Aliases;
use proc_macro2::TokenStream;
use quote::quote;
use std::collections::HashMap;
use syn::Result;
use tree::ModuleTree;

pub fn expand(input: Input) -> Result<TokenStream> {
    let runtime = TokenStream::from(input.runtime);
    let bundle = Bundle::find(&input.product.value(), input.product.span())?;
    let expression = bundle.expression(&runtime);
    let Some(module) = input.module else {
        return Ok(expression);
    };

    let mut contents = quote! {
        /// The bundle itself.
        pub static BUNDLE: &#runtime::Bundle = #expression;
    };
    if !bundle.is_absent() || !bundle.manifest.kernels.is_empty() {
        let manifest = &bundle.manifest;
        let owner = owner(&bundle.name);
        contents.extend(items(&runtime, manifest, &bundle.mapping, &owner, &module.imports, |tree, scope| {
            add_handles(tree, scope, manifest)
        })?);
    }
    Ok(define_module(&module, &format!("The kernels of the CUDA bundle `{}`.", bundle.name), &contents))
}

/// The module that the user declared, around `contents`. It gets `default_doc` unless the user has documented it.
pub fn define_module(module: &Module, default_doc: &str, contents: &TokenStream) -> TokenStream {
    let Module { attributes, visibility, name, .. } = module;
    let is_documented = attributes.iter().any(|attribute| attribute.path().is_ident("doc"));
    let default_doc = (!is_documented).then(|| quote!(#[doc = #default_doc]));
    quote! {
        #default_doc
        #(#attributes)*
        #[allow(dead_code, non_camel_case_types, non_snake_case, non_upper_case_globals, clippy::all, clippy::pedantic)]
        #visibility mod #name { #contents }
    }
}

/// The manifest's types, and the items that `add_items` generates with them. `owner` is what messages say has the types.
pub fn items<'a>(
    runtime: &TokenStream,
    manifest: &'a Manifest,
    mapping: &Mapping,
    owner: &str,
    imports: &'a [Import],
    add_items: impl FnOnce(&mut ModuleTree<'a>, Scope<'_>),
) -> Result<TokenStream> {
    let imports = imports::resolve(imports, mapping, manifest, owner)?;
    let mut import_indices = HashMap::new();
    for (index, import) in imports.iter().enumerate() {
        import_indices.insert(import.definition.name.as_str(), index);
    }
    let types = manifest.types.iter().map(|definition| (definition.name.as_str(), definition)).collect();
    let scope = Scope { runtime, types: &types, imports: &import_indices, depth: 0 };

    let mut tree = ModuleTree::default();
    let mut forms = Forms::new(runtime, owner, &manifest.types, mapping);
    imports::add_items(&mut tree, scope, &mut forms, manifest, owner, &imports);
    add_types(&mut tree, scope, &mut forms, manifest);
    exported::add(&mut tree, scope, manifest);
    tree.add_to_root(forms.into_table());
    add_items(&mut tree, scope);
    Ok(tree.into_tokens())
}

/// Adds each type that no import stands in for, and then the long names of all types.
fn add_types<'a>(tree: &mut ModuleTree<'a>, scope: Scope<'_>, forms: &mut Forms<'_>, manifest: &'a Manifest) {
    let layout_ids = LayoutIds::new(manifest);
    for definition in &manifest.types {
        if !scope.is_imported(definition) {
            let path = &definition.path;
            let layout_id = layout_ids.of_name(&definition.name);
            tree.add(path, record::define(scope.for_item(path), definition, layout_id));
            let ty = Type::named(&definition.name, definition.size, definition.align);
            let (runtime, rust_type, link) = (scope.runtime, scope.rust_type(&ty), forms.link(&ty));
            tree.add_to_root(quote! {
                unsafe impl #runtime::Layout for #rust_type { const __LINK: #runtime::__private::layout::Link<'static> = #link; }
});
        }
    }
    for definition in &manifest.types {
        tree.add(&definition.path, keep_long_name(item_name(&definition.path)));
    }
}

/// Adds the handles of the variables, then those of the kernels, and then what long names need.
fn add_handles<'a>(tree: &mut ModuleTree<'a>, scope: Scope<'_>, manifest: &'a Manifest) {
    for variable in &manifest.variables {
        let path = &variable.path;
        tree.add(path, handle::variable(scope.for_item(path), variable));
    }
    let reserved = reserved_parameter_names(manifest);
    for indices in group_kernels(&manifest.kernels) {
        let path = &manifest.kernels[indices[0]].path;
        tree.add(path, handle::kernels(scope.for_item(path), manifest, &indices, &reserved));
    }

    let kernel_paths = manifest.kernels.iter().map(|kernel| kernel.path.as_slice());
    let paths = kernel_paths.chain(manifest.variables.iter().map(|variable| variable.path.as_slice()));
    for path in paths.clone() {
        tree.add(path, keep_long_name(item_name(path)));
    }
    let mut aliases = Aliases::new(scope, paths);
    for Kernel { path, info, .. } in &manifest.kernels {
        for param in info.params() {
            tree.add(path, aliases.of_parameter(scope, path, param.name(), param.ty()));
        }
    }
}

/// The names that a kernel's parameter cannot have in `launch`.
///
/// `launch` has `stream` and `config` itself. A pattern cannot bind the name of a constant, a variant or a tuple struct,
/// and each C++ enum becomes a tuple struct.
pub fn reserved_parameter_names(manifest: &Manifest) -> Vec<&str> {
    let mut reserved = vec!["stream", "config", "BUNDLE", "Some", "None", "Ok", "Err"];
    for definition in &manifest.types {
        if matches!(definition.body, Body::Enum { .. }) {
            reserved.push(item_name(&definition.path));
        }
    }
    reserved.extend(manifest.exported.iter().map(|exported| item_name(&exported.path)));
    reserved
}

/// The indices of the kernels, grouped by module and parameters.
fn group_kernels(kernels: &[Kernel]) -> Vec<Vec<usize>> {
    let mut groups: HashMap<_, Vec<usize>> = HashMap::new();
    for (index, kernel) in kernels.iter().enumerate() {
        let module = kernel.path.split_last().map(|(_name, module)| module);
        let key = (module, kernel.info.params());
        groups.entry(key).or_default().push(index);
    }
    // The expansion must not depend on the order of a hash map.
    let mut groups = Vec::from_iter(groups.into_values());
    groups.sort();
    groups
}
