//! Checks a type that the user wrote against the C++ type in the compiled code.
//!
//! A macro cannot see sizes or fields, so it leaves the comparison to rustc.

pub mod derive;
mod forms;
pub mod parameter_names;
mod walk;

pub use forms::{Forms, spell};

use crate::names::local;
use crate::user_type;
use cuda_image::__private::manifest::HostType;
use cuda_image::Type;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::Attribute;
use walk::{Depth, Walk};

/// Which differences count. The variants are those of `cuda_rt`'s type.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Rigor {
    Loose,
    Exact,
    Strict,
}

/// Where a value goes. The variants are those of `cuda_rt`'s type.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Place {
    Memory,
    ToCpp,
    FromCpp,
}

/// One comparison.
pub struct Request<'a> {
    pub rust_type: &'a syn::Type,
    /// Where errors point.
    pub span: Span,
    pub cpp: &'a HostType,
    /// The start of each message, such as "the parameter `n` is `i32`".
    pub subject: &'a str,
    /// The last line of each message.
    pub note: &'a str,
    pub rigor: Rigor,
    pub place: Place,
    pub is_unchecked: bool,
}

/// The lints that the generated constants would set off.
fn allowances() -> TokenStream {
    quote!(#[allow(dead_code, deprecated, non_upper_case_globals, long_running_const_eval, non_snake_case, unused_unsafe, clippy::all, clippy::pedantic)])
}

impl Request<'_> {
    /// The item that compiles only if the types agree.
    pub fn assertion(&self, forms: &mut Forms<'_>) -> TokenStream {
        let (allowances, (statements, _)) = (allowances(), self.statements(forms, Depth::Fields));
        quote!(#allowances const _: () = { #statements };)
    }

    /// A constant `name` that compiles only if the types agree, and holds the Rust type's `Validity`.
    pub fn validity(&self, forms: &mut Forms<'_>, name: &syn::Ident) -> TokenStream {
        let runtime = forms.runtime;
        let (allowances, (statements, link)) = (allowances(), self.statements(forms, Depth::Values));
        quote! {
            #allowances
            const #name: #runtime::__private::Validity = { #statements #runtime::__private::Validity::of(#link) };
            const _: #runtime::__private::Validity = #name;
        }
    }

    /// Gives the statements that compare the types, and an expression for the Rust type's `Link`.
    fn statements(&self, forms: &mut Forms<'_>, depth: Depth) -> (TokenStream, TokenStream) {
        let Self { rust_type, span, cpp, subject, note, rigor, place, is_unchecked } = *self;
        let runtime = forms.runtime;
        let cpp_link = forms.host_link(cpp);
        let (mut statements, rust_link) = if user_type::is_basic(rust_type) {
            (TokenStream::new(), quote!(<#rust_type as #runtime::Layout>::__LINK))
        } else {
            let mut walk = Walk::new(forms, span, if is_unchecked { Depth::NoFields } else { depth });
            let link = match (cpp, place) {
                (HostType::Value(cpp), Place::Memory) => walk.whole(&rust_type.to_token_stream(), cpp),
                (HostType::Value(cpp), _) => walk.passed(&rust_type.to_token_stream(), cpp),
                _ => walk.whole(&rust_type.to_token_stream(), &Type::Void),
            };
            (walk.statements, link)
        };

        let layout = quote!(#runtime::__private::layout);
        let [rigor, place] = [format!("{rigor:?}"), format!("{place:?}")].map(|name| crate::names::ident(&name));
        let (report, message) = (local("__report"), local("__message"));
        let failure = quote_spanned!(span=> ::core::panic!("{}", #message));
        statements.extend(quote! {
            let #report = #layout::Check {
                subject: #subject,
                note: #note,
                rigor: #layout::Rigor::#rigor,
                place: #layout::Place::#place,
                accepts_doubt: #is_unchecked,
            }.run(#cpp_link, #rust_link);
            if let ::core::option::Option::Some(#message) = #report.message() { #failure }
        });
        (statements, rust_link)
    }
}

/// Removes `#[unchecked]`, which only our macros know, and says whether it was there.
pub fn take_unchecked(attributes: &mut Vec<Attribute>) -> bool {
    let count = attributes.len();
    attributes.retain(|attribute| !is_unchecked(attribute));
    attributes.len() != count
}

pub fn is_unchecked(attribute: &Attribute) -> bool {
    attribute.path().is_ident("unchecked")
}
