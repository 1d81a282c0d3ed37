//! The handles of kernels and variables, and their documentation.

use crate::names::{Namer, Scope, ident, is_ours};
use crate::values;
use cuda_image::__private::list;
use cuda_image::__private::manifest::{Kernel, Manifest, Resources, Variable};
use cuda_image::Type;
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};
use std::fmt::Write;

/// One parameter of `launch`, as `cuda_rt::__kernel!` takes it. Only some types take more than themselves.
pub fn parameter(rt: &TokenStream, name: &Ident, ty: &TokenStream, is_flexible: bool) -> TokenStream {
    if is_flexible { quote!(#name: impl #rt::Arg<#ty>,) } else { quote!(#name: #ty => #ty,) }
}

/// The handles of the kernels at `indices`, which are in one module and have the same parameters.
///
/// `reserved` has the names that a parameter would not bind, because a constant or tuple struct has them.
pub fn kernels(scope: Scope<'_>, manifest: &Manifest, indices: &[usize], reserved: &[&str]) -> TokenStream {
    let (rt, root, mut namer) = (scope.rt, scope.root(), Namer::new(reserved));
    let params = manifest.kernels[indices[0]].info.params().iter().map(|param| {
        let is_flexible = match param.ty() {
            Type::Scalar(scalar) => is_ours(*scalar),
            other => !matches!(other, Type::Named { .. }),
        };
        parameter(rt, &namer.name(param.name()), &scope.ty(param.ty()), is_flexible)
    });
    let parts = |&index: &usize| {
        let kernel = &manifest.kernels[index];
        let doc = format!("The kernel `{}`.\n\n{}", kernel.info.name(), describe(kernel, manifest));
        let name = ident(kernel.path.last().map_or("", String::as_str));
        (doc, name, Literal::usize_unsuffixed(index), kernel.info.symbol())
    };
    let (doc, name, index, symbol): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) = indices.iter().map(parts).collect();
    if indices.len() == 1 {
        return quote!(#rt::__kernel! { #(#[doc = #doc] pub #name)* (#(#params)*) #root BUNDLE, unsafe #(#index #symbol)* });
    }
    let shared = format_ident!("__like_{}", name[0]);
    quote!(#rt::__kernels! { #shared (#(#params)*) #root BUNDLE, unsafe #(#[doc = #doc] #name #index #symbol)* })
}

/// The C++ signature, where the kernel exists, and what it uses there.
pub fn describe(kernel: &Kernel, manifest: &Manifest) -> String {
    let info = &kernel.info;
    let mut doc = format!("```cpp\n__global__ {}\n```\n", info.signature());
    if !info.archs().is_empty() && manifest.archs.iter().any(|arch| !info.archs().contains(arch)) {
        let _ = writeln!(doc, "\nIt exists only for `{}`. On other GPUs `get` fails.", list(info.archs()));
    }
    if !info.unbuilt_archs().is_empty() {
        let _ = writeln!(doc, "\nThis build leaves out `{}`, which would have it.", list(info.unbuilt_archs()));
    }
    if !kernel.resources.is_empty() {
        doc += "\n| Architecture | Registers | Spilled bytes | Static shared bytes |\n|---|--:|--:|--:|\n";
    }
    for Resources { arch, registers, spill_bytes, shared_bytes } in &kernel.resources {
        let _ = writeln!(doc, "| `{arch}` | {registers} | {spill_bytes} | {shared_bytes} |");
    }
    doc
}

pub fn variable(scope: Scope<'_>, variable: &Variable) -> TokenStream {
    let Variable { path, name, symbol, ty, constant } = variable;
    let values = values::of_type(scope, ty);
    let (rt, root, ty) = (scope.rt, scope.root(), scope.ty(ty));
    let access = if *constant { quote!(ReadOnly) } else { quote!(ReadWrite) };
    let doc = format!("The {}variable `{name}`.", if *constant { "`const` " } else { "" });
    let name = ident(path.last().map_or("", String::as_str));
    quote! {
        #[doc = #doc]
        pub enum #name {}

        impl #name {
            /// The variable in a context, on the GPU with an ordinal, or in a module.
            pub fn get(target: impl #rt::LoadTarget) -> #rt::Result<#rt::Global<#ty>> {
                let values = &const { #values };
                unsafe { #rt::__private::global(#root BUNDLE, target, #symbol, #rt::__private::Access::#access, values) }
            }
        }
    }
}
