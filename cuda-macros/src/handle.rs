//! Generates handles: the Rust types through which a program launches a kernel or reaches a variable.

use crate::names::{Namer, is_small_float, item_ident, item_name};
use crate::scope::Scope;
use crate::values;
use cuda_image::__private::list;
use cuda_image::__private::manifest::{Kernel, Manifest, Resources, SourceNote, Variable};
use cuda_image::Type;
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};
use std::fmt::Write;

/// The Rust type of a kernel's parameter.
pub struct ParameterType {
    pub tokens: TokenStream,
    pub accepts: Accepts,
}

/// Which arguments `launch` takes for a parameter of the type `T`.
pub enum Accepts {
    /// Only a `T`.
    OnlyItself,
    /// Any `impl Arg<T>`, such as a buffer for a pointer.
    AnyArg,
}

/// One parameter of `launch`, as `cuda_rt::__kernel!` takes it.
pub fn parameter(runtime: &TokenStream, name: &Ident, ty: &ParameterType) -> TokenStream {
    let tokens = &ty.tokens;
    match ty.accepts {
        Accepts::OnlyItself => quote!(#name: #tokens => #tokens,),
        Accepts::AnyArg => quote!(#name: impl #runtime::Arg<#tokens>,),
    }
}

fn parameter_type(scope: Scope<'_>, ty: &Type) -> ParameterType {
    let accepts = match ty {
        Type::Scalar(scalar) if is_small_float(*scalar) => Accepts::AnyArg,
        Type::Scalar(_) | Type::Named { .. } => Accepts::OnlyItself,
        _ => Accepts::AnyArg,
    };
    ParameterType { tokens: scope.rust_type(ty), accepts }
}

/// The handles of the kernels at `indices`, which are in one module and have the same parameters.
///
/// No parameter gets one of the names in `reserved`.
pub fn kernels(scope: Scope<'_>, manifest: &Manifest, indices: &[usize], reserved: &[&str]) -> TokenStream {
    let runtime = scope.runtime;
    let root = scope.root();
    let first = &manifest.kernels[indices[0]];

    let mut namer = Namer::new(reserved);
    let mut parameters = Vec::new();
    for compiled in first.info.params() {
        let name = namer.name(compiled.name());
        let ty = parameter_type(scope, compiled.ty());
        parameters.push(parameter(runtime, &name, &ty));
    }

    if let [index] = *indices {
        let doc = kernel_doc(first, manifest);
        let name = item_ident(item_name(&first.path));
        let index = Literal::usize_unsuffixed(index);
        let symbol = first.info.symbol();
        return quote! {
            #runtime::__kernel! { #[doc = #doc] pub #name (#(#parameters)*) #root BUNDLE, unsafe #index #symbol }
        };
    }

    let mut docs = Vec::new();
    let mut names = Vec::new();
    let mut index_literals = Vec::new();
    let mut symbols = Vec::new();
    for &index in indices {
        let kernel = &manifest.kernels[index];
        docs.push(kernel_doc(kernel, manifest));
        names.push(item_ident(item_name(&kernel.path)));
        index_literals.push(Literal::usize_unsuffixed(index));
        symbols.push(kernel.info.symbol());
    }
    let shared_type = format_ident!("__like_{}", names[0]);
    quote! {
        #runtime::__kernels! {
            #shared_type (#(#parameters)*) #root BUNDLE, unsafe
            #(#[doc = #docs] #names #index_literals #symbols)*
        }
    }
}

fn kernel_doc(kernel: &Kernel, manifest: &Manifest) -> String {
    format!("{}The kernel `{}`.\n\n{}", comment(kernel), kernel.info.name(), describe(kernel, manifest))
}

/// The kernel's own documentation comment as Markdown paragraphs, if it has one.
pub fn comment(kernel: &Kernel) -> String {
    match &kernel.source {
        Some(SourceNote { comment, .. }) if !comment.is_empty() => format!("{}\n\n", as_text(comment)),
        _ => String::new(),
    }
}

/// Markdown that shows `text` as it is. Nothing in it can become a link, HTML or a doctest.
fn as_text(text: &str) -> String {
    let mut markdown = String::new();
    for line in text.lines() {
        for character in line.chars() {
            match character {
                // rustc refuses the marks that change the direction of text.
                '\0'..' ' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => markdown.push(' '),
                _ if character.is_ascii_punctuation() => markdown.extend(['\\', character]),
                _ => markdown.push(character),
            }
        }
        markdown.push('\n');
    }
    Vec::from_iter(markdown.lines().map(str::trim)).join("\n")
}

/// Markdown that gives the kernel's C++ signature, its place, the architectures that have it, and the resources that it uses.
pub fn describe(kernel: &Kernel, manifest: &Manifest) -> String {
    let info = &kernel.info;
    let mut doc = format!("```cpp\n__global__ {}\n```\n", info.signature());

    if let Some(SourceNote { file, line, .. }) = &kernel.source {
        doc += &format!("\nIt is defined in {}, at line {line}.\n", as_text(&file.replace('\n', " ")));
    }
    let archs = info.archs();
    if !archs.is_empty() && manifest.archs.iter().any(|arch| !archs.contains(arch)) {
        doc += &format!("\nIt exists only for `{}`. On other GPUs `get` fails.\n", list(archs));
    }
    if !info.unbuilt_archs().is_empty() {
        doc += &format!("\nThis build leaves out `{}`, which would have it.\n", list(info.unbuilt_archs()));
    }
    if !kernel.resources.is_empty() {
        doc += "\n| Architecture | Registers | Spilled bytes | Static shared bytes |\n|---|--:|--:|--:|\n";
        for Resources { arch, registers, spill_bytes, shared_bytes } in &kernel.resources {
            writeln!(doc, "| `{arch}` | {registers} | {spill_bytes} | {shared_bytes} |")
                .expect("writing to a string cannot fail");
        }
    }
    doc
}

/// The handle of a `__device__` or `__constant__` variable.
pub fn variable(scope: Scope<'_>, variable: &Variable) -> TokenStream {
    let Variable { path, name: cpp_name, symbol, copies, ty, constant } = variable;
    let runtime = scope.runtime;
    let root = scope.root();
    let name = item_ident(item_name(path));
    let rust_type = scope.rust_type(ty);
    let values = values::of_type(scope, ty);

    let qualifier = if *constant { "`const` " } else { "" };
    let mut doc = format!("The {qualifier}variable `{cpp_name}`.");
    if !copies.is_empty() {
        doc += &format!(" It stands for the copies of {} files, and a write reaches them all.", copies.len() + 1);
    }
    quote! {
        #[doc = #doc]
        pub enum #name {}

        impl #name {
            /// The variable in a context, on the GPU with an ordinal, or in a module.
            pub fn get(target: impl #runtime::LoadTarget) -> #runtime::Result<#runtime::Global<#rust_type>> {
                let __values = &const { #values };
                unsafe {
                    #runtime::__private::global(
                        #root BUNDLE, target, #symbol,  __values
                    )
                }
            }
        }
    }
}
