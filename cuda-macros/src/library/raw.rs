//! Generates the C declarations of a library's functions.
//!
//! Their types are those that bindgen would write.

use crate::names::{Namer, ident};
use crate::scope::Scope;
use cuda_image::__private::manifest::{HostFunction, HostSymbol, HostType, Presence, Prototype};
use cuda_image::Type;
use proc_macro2::{Ident, Literal, TokenStream};
use quote::quote;

/// `scope` is that of the library's own module.
pub fn module(scope: Scope<'_>, functions: &[HostFunction]) -> TokenStream {
    let scope = Scope { depth: 1, ..scope };
    let declarations = functions.iter().map(|function| declaration(scope, function));
    let renamings = functions.iter().filter(|function| !function.name.is_ascii()).map(|function| {
        let (declared, name) = (declared_name(function), ident(&function.name));
        quote!(#[doc(inline)] #[allow(unused_imports)] pub use self::#declared as #name;)
    });
    quote! {
        /// The C declarations. A call of one binds no context, orders no buffer and catches no error.
        pub mod raw {
            #[allow(improper_ctypes, clashing_extern_declarations)]
            unsafe extern "C" { #(#declarations)* }
            #(#renamings)*
        }
    }
}

/// An `extern` block can declare only names in ASCII.
fn declared_name(function: &HostFunction) -> Ident {
    match function.name.is_ascii() {
        true => ident(&function.name),
        false => ident(&format!("__{}", function.name.escape_default())),
    }
}

fn declaration(scope: Scope<'_>, function: &HostFunction) -> TokenStream {
    let name = declared_name(function);
    let signature = signature(scope, &function.prototype);
    let mut doc = describe(function);
    let symbol = match (&function.presence, &function.symbol) {
        (Presence::Built { .. }, symbol) => symbol.clone(),
        (Presence::LeftOut { stub, .. }, symbol) => {
            doc += " A call of this declaration says so, and aborts.";
            match symbol {
                HostSymbol::Function(_) => HostSymbol::Function(stub.clone()),
                HostSymbol::Pointer(_) => HostSymbol::Pointer(format!("{stub}_address")),
            }
        }
    };
    match symbol {
        HostSymbol::Function(symbol) => quote!(#[doc = #doc] #[link_name = #symbol] pub fn #name #signature;),
        HostSymbol::Pointer(symbol) => {
            quote!(#[doc = #doc] #[link_name = #symbol] pub safe static #name: unsafe extern "C" fn #signature;)
        }
    }
}

/// Markdown that gives the function's C++ declaration, and says where it is.
pub fn describe(function: &HostFunction) -> String {
    let HostFunction { name, signature, source, presence, .. } = function;
    let mut doc =
        format!("The host function `{name}`.\n\n```cpp\n{signature}\n```\n\nIt is defined in `` {source} ``.");
    if let Presence::LeftOut { archs, .. } = presence {
        doc += &format!(
            " This build leaves that file out, because it is only for `{}`.",
            archs.replace(['\n', '\r'], " ")
        );
    }
    doc
}

/// The parameters in their parentheses, and the result.
fn signature(scope: Scope<'_>, prototype: &Prototype) -> TokenStream {
    let mut namer = Namer::new(&[]);
    let names: Vec<_> = prototype.params.iter().map(|param| namer.name(&param.name)).collect();
    let types = prototype.params.iter().map(|param| host_type(scope, &param.ty));
    let rest = prototype.is_variadic.then(|| quote!(...));
    let result = match &prototype.returns {
        HostType::Value(Type::Void) => None,
        returns => Some(host_type(scope, returns)).map(|ty| quote!(-> #ty)),
    };
    quote!((#(#names: #types,)* #rest) #result)
}

pub fn host_type(scope: Scope<'_>, ty: &HostType) -> TokenStream {
    let runtime = scope.runtime;
    match ty {
        HostType::Value(ty) => value_type(scope, ty),
        HostType::Stream => quote!(#runtime::sys::CUstream),
        HostType::Status => quote!(::core::ffi::c_uint),
        HostType::Callback(prototype) => {
            let signature = signature(scope, prototype);
            quote!(::core::option::Option<unsafe extern "C" fn #signature>)
        }
    }
}

fn value_type(scope: Scope<'_>, ty: &Type) -> TokenStream {
    match ty {
        Type::Void => quote!(::core::ffi::c_void),
        Type::ConstPointer(pointee) => {
            let pointee = value_type(scope, pointee);
            quote!(*const #pointee)
        }
        Type::MutPointer(pointee) => {
            let pointee = value_type(scope, pointee);
            quote!(*mut #pointee)
        }
        Type::Array(element, len) => {
            let element = value_type(scope, element);
            let len = Literal::u64_unsuffixed(*len);
            quote!([#element; #len])
        }
        _ => scope.rust_type(ty),
    }
}
