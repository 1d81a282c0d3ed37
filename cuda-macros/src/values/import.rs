//! Has rustc work out which bytes are valid values of an import.
//!
//! The import's Rust name and the C++ type that it stands for come in. Two constants go out: one describes the
//! import's valid values, and the other says whether zeros are among them.
//!
//! rustc tells whether a type has invalid values (a *niche*), but not which. So where the fields suggest that some
//! bytes are valid, a constant with those bytes makes rustc prove it.

use super::{innermost_element, values_constant, zero_constant};
use crate::names::field_names;
use crate::scope::Scope;
use cuda_image::__private::manifest::{Body, TypeDef};
use cuda_image::{Scalar, Type};
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{quote, quote_spanned};

/// Any byte would do that makes a reference aligned and not null.
const ARBITRARY_BYTE: u8 = 0x80;

/// A part of an import that is checked as a whole.
struct Leaf {
    /// The fields that lead to it.
    path: Vec<Ident>,
    /// Where it is, in bytes from the start of the import.
    offset: u64,
    ty: Type,
}

/// The constants that describe an import, for the bundle's own module. `rust_type` is its name there.
pub fn describe_import(scope: Scope<'_>, import_index: usize, rust_type: &Ident, definition: &TypeDef) -> TokenStream {
    let runtime = scope.runtime;
    let private = quote!(#runtime::__private);
    let cpp_name = &definition.name;
    let whole = Type::named(cpp_name, definition.size, definition.align);

    // The offset and the length of each `bool`, or array of them.
    let mut bool_offsets = Vec::new();
    let mut bool_lens = Vec::new();
    // If all of these hold, the import is *plain*: any bytes are valid outside its `bool`s.
    let mut plain_conditions = Vec::new();
    // If all of these hold, zeros should be valid.
    let mut zero_conditions = Vec::new();
    for Leaf { path, offset, ty } in leaves(scope, &[], 0, &whole) {
        if matches!(innermost_element(&ty), Type::Scalar(Scalar::Bool)) {
            bool_offsets.push(Literal::u64_unsuffixed(offset));
            bool_lens.push(Literal::u64_unsuffixed(ty.size()));
            continue;
        }
        let projection = quote!(|value: &#rust_type| &raw const (*value) #(.#path)*);
        let has_no_niche = quote!(!#private::has_niche(#projection));
        let may_be_zero = match greatest_enumerator(scope, &ty) {
            Some(greatest) => {
                let greatest = Literal::i128_unsuffixed(greatest);
                quote!((#has_no_niche || #private::ends_with(#projection, #greatest)))
            }
            None => has_no_niche.clone(),
        };
        zero_conditions.push(may_be_zero);
        plain_conditions.push(has_no_niche);
    }
    // A field that C++ lacks can lie in the padding.
    if bool_offsets.is_empty() {
        plain_conditions.push(quote!(!#private::has_niche(|value: &#rust_type| &raw const *value)));
    }

    let values_constant = values_constant(import_index);
    let zero_constant = zero_constant(import_index);
    // The start of a constant whose value rustc must find valid. Its span puts a failure at the user's import.
    let proof = quote_spanned! {rust_type.span()=>
        const _: ::core::option::Option<::core::mem::ManuallyDrop<#rust_type>> =
    };
    quote! {
        const #values_constant: #private::Values = {
            const IS_PLAIN: bool = true #(&& #plain_conditions)*;
            #proof unsafe { #private::sample(IS_PLAIN, #ARBITRARY_BYTE, &[#((#bool_offsets, #bool_lens)),*]) };
            #[allow(unused_imports)]
            use #private::Otherwise as _;
            match #private::Declared::<#rust_type>::VALUES {
                // A type that another bundle has generated knows its own.
                declared @ #private::Values::Fields(_) => declared,
                _ if IS_PLAIN => #private::Values::Fields(&[#(
                    (
                        #bool_offsets,
                        #private::Values::Array { element: &#private::Values::Bool, stride: 1, len: #bool_lens }
                    )
                ),*]),
                _ => #private::Values::Unknown(#cpp_name),
            }
        };
        const #zero_constant: bool = {
            const MAY_BE_ZERO: bool = true #(&& #zero_conditions)*;
            #proof unsafe { #private::sample(MAY_BE_ZERO, 0, &[]) };
            #[allow(unused_imports)]
            use #private::Otherwise as _;
            MAY_BE_ZERO || #private::Declared::<#rust_type>::ZERO_IS_VALID
        };
    }
}

/// The leaves of `ty`, which is at `path` and `offset` within the import.
///
/// A struct is split into its fields, unless it has data that belongs to no known field. Any other type is one leaf.
fn leaves(scope: Scope<'_>, path: &[Ident], offset: u64, ty: &Type) -> Vec<Leaf> {
    let Some(Body::Record { fields, partial: false }) = body_of(scope, ty) else {
        return vec![Leaf { path: path.to_vec(), offset, ty: ty.clone() }];
    };
    let mut found = Vec::new();
    for (field, name) in fields.iter().zip(field_names(fields)) {
        let mut field_path = path.to_vec();
        field_path.push(name);
        found.extend(leaves(scope, &field_path, offset + field.offset, &field.ty));
    }
    found
}

/// The value of the greatest enumerator, if `ty` is an enum that has an enumerator for zero.
fn greatest_enumerator(scope: Scope<'_>, ty: &Type) -> Option<i128> {
    let Body::Enum { values: enumerators, .. } = body_of(scope, ty)? else { return None };
    let values: Vec<i128> = enumerators.iter().filter_map(|(_name, value)| value.parse().ok()).collect();
    if !values.contains(&0) {
        return None;
    }
    values.into_iter().max()
}

/// What is inside `ty`, if it is one of the bundle's structs, unions or enums.
fn body_of<'a>(scope: Scope<'a>, ty: &Type) -> Option<&'a Body> {
    let Type::Named { name, .. } = ty else { return None };
    let definition = scope.types.get(name.as_str())?;
    Some(&definition.body)
}
