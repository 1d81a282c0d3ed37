//! Expands `include_library!`, which brings all the host functions of a library into a program.

use super::find::{Found, find, owner};
use super::{binding, raw};
use crate::include::input::Input;
use crate::include::long_names::Aliases;
use crate::include::{define_module, items, reserved_parameter_names};
use cuda_image::__private::manifest::{DeviceModule, HostType, Library, LibraryState, Manifest, ModuleImage};
use cuda_image::Version;
use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use syn::{Error, Result};

pub fn expand(input: Input) -> Result<TokenStream> {
    let runtime = TokenStream::from(input.runtime);
    let span = input.product.span();
    let Some(module) = input.module else {
        return Err(Error::new(span, "a library is not a value; write `mod name` or `mod name = \"library\"`"));
    };
    let Found { library, mapping, dependencies: mut contents } = find(&input.product)?;
    let owner = owner(&library);
    if library.state == LibraryState::Undescribed {
        let message = format!(
            "the types of {owner} are unknown, because MSVC's debug information is not read; declare its functions in an \
             `extern \"C\"` block"
        );
        return Err(Error::new(span, message));
    }

    let manifest = Manifest { types: library.types.clone(), exported: library.exported.clone(), ..Manifest::default() };
    let reserved = reserved_parameter_names(&manifest);
    let is_unknown = library.state == LibraryState::Absent && library.functions.is_empty();
    let imports = if is_unknown { &[] } else { module.imports.as_slice() };
    contents.extend(items(&runtime, &manifest, &mapping, &owner, imports, |tree, scope| {
        tree.add_to_root(device_modules(&runtime, &library));
        tree.add_to_root(raw::module(scope, &library.functions));
        let mut aliases = Aliases::new(scope, []);
        for function in &library.functions {
            tree.add_to_root(binding::function(scope, function, mapping.status_of(function), &reserved));
            for param in &function.prototype.params {
                if let HostType::Value(ty) = &param.ty {
                    let path = std::slice::from_ref(&function.name);
                    tree.add_to_root(aliases.of_parameter(scope, path, &param.name, ty));
                }
            }
        }
    })?);
    Ok(define_module(&module, &format!("The host functions of the CUDA library `{}`.", library.name), &contents))
}

/// The constants that say what a call needs to know of its library, such as whether an image fits the GPU.
pub fn device_modules(runtime: &TokenStream, library: &Library) -> TokenStream {
    let image_crate = quote!(#runtime::cuda_image);
    let version = |Version { major, minor, .. }: Version| quote!(#image_crate::Version::new(#major, #minor));
    let toolkit = match library.toolkit.map(version) {
        Some(toolkit) => quote!(::core::option::Option::Some(#toolkit)),
        None => quote!(::core::option::Option::None),
    };
    let image = |image: &ModuleImage| {
        let kind = if image.is_ptx { quote!(Ptx) } else { quote!(Sass) };
        let number = image.arch.number();
        let suffix = Ident::new(&format!("{:?}", image.arch.suffix()), Span::call_site());
        let arch = quote!(#image_crate::Arch::new(#number, #image_crate::Suffix::#suffix));
        let version = version(image.version);
        quote!(#image_crate::Image::new(#image_crate::EntryKind::#kind, #arch, #version).built_by(#toolkit))
    };
    let modules = library.modules.iter().map(|DeviceModule { label, images }| {
        let images = images.iter().map(image);
        quote!(#runtime::__private::DeviceModule { label: #label, images: &[#(#images),*] })
    });
    let has_unseen_work = library.has_unseen_work;
    quote! {
        const __MODULES: &[#runtime::__private::DeviceModule] = &[#(#modules),*];
        const __HAS_UNSEEN_WORK: ::core::primitive::bool = #has_unseen_work;
    }
}
