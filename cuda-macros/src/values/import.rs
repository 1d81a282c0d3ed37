//! Has rustc work out which bytes are valid values of an import.

use super::{innermost_element, values_constant, zero_constant};
use crate::scope::Scope;
use cuda_image::__private::manifest::{Body, TypeDef};
use cuda_image::{Scalar, Type};
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote, quote_spanned};

/// Any byte would do that makes a reference aligned and not null.
const ARBITRARY_BYTE: u8 = 0x80;

/// A `bool`, or an array of them.
struct Bools {
    offset: u64,
    count: u64,
}

/// The name of the constant in which the check of an import leaves its `Validity`.
pub fn validity_constant(import_index: usize) -> Ident {
    format_ident!("__IMPORT{import_index}_VALIDITY")
}

/// The constants that describe an import, for the bundle's own module. `rust_type` is its name there.
pub fn describe_import(scope: Scope<'_>, import_index: usize, rust_type: &Ident, definition: &TypeDef) -> TokenStream {
    let runtime = scope.runtime;
    let private = quote!(#runtime::__private);
    let cpp_name = &definition.name;
    let bools = bools_in(scope, &Type::named(cpp_name, definition.size, definition.align), 0);
    let total = Literal::u64_unsuffixed(bools.iter().map(|run| run.count).sum());
    let offsets = Vec::from_iter(bools.iter().map(|run| Literal::u64_unsuffixed(run.offset)));
    let counts = Vec::from_iter(bools.iter().map(|run| Literal::u64_unsuffixed(run.count)));

    let validity = validity_constant(import_index);
    let values_constant = values_constant(import_index);
    let zero_constant = zero_constant(import_index);
    // The start of a constant whose value rustc must find valid. Its span puts a failure at the user's import.
    let proof = quote_spanned! {rust_type.span()=>
        const _: ::core::option::Option<::core::mem::ManuallyDrop<#rust_type>> =
    };
    let declared = quote!(#private::Declared::<#rust_type>);
    // A type that another bundle has generated knows its own values.
    let is_generated = quote!(::core::matches!(#declared::VALUES, #private::Values::Fields(_)));
    quote! {
        const #values_constant: #private::Values = {
            #[allow(unused_imports)]
            use #private::Otherwise as _;
            const IS_PLAIN: bool = !#is_generated && #validity.is_plain && (#validity.bools == 0 || #validity.bools == #total);
            #proof unsafe { #private::sample(IS_PLAIN, #ARBITRARY_BYTE, &[#((#offsets, #counts)),*]) };
            if #is_generated {
                #declared::VALUES
            } else if IS_PLAIN {
                #private::Values::Fields(&[#(
                    (#offsets, #private::Values::Array { element: &#private::Values::Bool, stride: 1, len: #counts })
                ),*])
            } else {
                #private::Values::Unknown(#cpp_name)
            }
        };
        const #zero_constant: bool = {
            #[allow(unused_imports)]
            use #private::Otherwise as _;
            const HAS_ZERO: bool = !#is_generated && #validity.has_zero;
            #proof unsafe { #private::sample(HAS_ZERO, 0, &[]) };
            HAS_ZERO || #declared::ZERO_IS_VALID
        };
    }
}

/// The `bool`s of `ty`, which is at `offset`, but for those in arrays of structs.
fn bools_in(scope: Scope<'_>, ty: &Type, offset: u64) -> Vec<Bools> {
    if matches!(innermost_element(ty), Type::Scalar(Scalar::Bool)) {
        return vec![Bools { offset, count: ty.size() }];
    }
    let Type::Named { name, .. } = ty else { return Vec::new() };
    let Some(TypeDef { body: Body::Record { fields, .. }, .. }) = scope.types.get(name.as_str()) else {
        return Vec::new();
    };
    fields.iter().flat_map(|field| bools_in(scope, &field.ty, offset + field.offset)).collect()
}
