//! Which bytes are valid values of the types in a bundle's module.
//!
//! A generated type is valid with any bytes but in its `bool`s. An imported one may have further invalid values, such
//! as a Rust enum's, and passes them on to each struct and variable that holds it. The manifest and the imports come
//! in; out go constant expressions that tell `cuda_rt` what to check, and what zeros may be used for.

use crate::names::Scope;
use crate::record::field_names;
use cuda_image::__private::manifest::{Body, Field, TypeDef};
use cuda_image::{Scalar, Type};
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use std::collections::BTreeSet;

/// Any byte would do that makes a reference aligned and not null.
const ARBITRARY_BYTE: u8 = 0x80;

fn values_name(import: usize) -> Ident {
    format_ident!("__IMPORT{import}_VALUES")
}

fn zero_name(import: usize) -> Ident {
    format_ident!("__IMPORT{import}_ZERO_IS_VALID")
}

/// An expression of the type `Values`.
pub fn of_type(scope: Scope<'_>, ty: &Type) -> TokenStream {
    let (rt, root) = (scope.rt, scope.root());
    match ty {
        Type::Scalar(Scalar::Bool) => quote!(#rt::__private::Values::Bool),
        Type::Array(element, len) if may_be_invalid(element) => {
            let [stride, len] = [element.size(), *len].map(Literal::u64_unsuffixed);
            let element = of_type(scope, element);
            quote!(#rt::__private::Values::Array { element: &#element, stride: #stride, len: #len })
        }
        Type::Named { name, .. } => match scope.imports.get(name.as_str()) {
            Some(&import) => {
                let constant = values_name(import);
                quote!(#root #constant)
            }
            None => {
                let ty = scope.ty(ty);
                quote!(<#ty as #rt::DeviceType>::__VALUES)
            }
        },
        _ => quote!(#rt::__private::Values::Any),
    }
}

/// An expression of the type `Values`, for a generated struct.
pub fn of_fields(scope: Scope<'_>, fields: &[Field]) -> TokenStream {
    let entry = |field: &Field| {
        let (offset, values) = (Literal::u64_unsuffixed(field.offset), of_type(scope, &field.ty));
        quote!((#offset, #values))
    };
    let (rt, entries) = (scope.rt, fields.iter().filter(|field| may_be_invalid(&field.ty)).map(entry));
    quote!(#rt::__private::Values::Fields(&[#(#entries),*]))
}

fn may_be_invalid(ty: &Type) -> bool {
    matches!(element(ty), Type::Scalar(Scalar::Bool) | Type::Named { .. })
}

/// What is left under all arrays.
fn element(ty: &Type) -> &Type {
    if let Type::Array(inner, _) = ty { element(inner) } else { ty }
}

/// Adds the imports that a value of `ty` holds.
pub fn add_imports(scope: Scope<'_>, ty: &Type, found: &mut BTreeSet<usize>) {
    let Type::Named { name, .. } = element(ty) else { return };
    if let Some(&import) = scope.imports.get(name.as_str()) {
        found.insert(import);
    } else if let Some(TypeDef { body: Body::Record { fields, .. }, .. }) = scope.types.get(name.as_str())
        && !scope.imports.is_empty()
    {
        fields.iter().for_each(|field| add_imports(scope, &field.ty, found));
    }
}

/// The `where` clause under which zeros are a valid value of a struct that holds these imports.
pub fn zero_is_valid(scope: Scope<'_>, imports: &BTreeSet<usize>) -> TokenStream {
    let (rt, root) = (scope.rt, scope.root());
    let conditions = imports.iter().map(|&import| zero_name(import));
    // With a lifetime, a bound that does not hold is no error until the implementation is needed.
    quote!(where #(for<'__any> #rt::__private::Condition<{ #root #conditions }>: #rt::__private::ZeroIsValid),*)
}

/// A part of an imported type that is checked as a whole.
struct Leaf {
    /// The fields that lead to it.
    path: Vec<Ident>,
    offset: u64,
    ty: Type,
}

/// The leaves of `ty`, which is at `offset`. A struct with bytes that are no known field's is one.
fn leaves(scope: Scope<'_>, path: &[Ident], offset: u64, ty: &Type) -> Vec<Leaf> {
    let definition = if let Type::Named { name, .. } = ty { scope.types.get(name.as_str()) } else { None };
    let Some(TypeDef { body: Body::Record { fields, partial: false }, .. }) = definition else {
        return vec![Leaf { path: path.to_vec(), offset, ty: ty.clone() }];
    };
    let of_field =
        |(field, name): (&Field, Ident)| leaves(scope, &[path, &[name]].concat(), offset + field.offset, &field.ty);
    fields.iter().zip(field_names(fields).0).flat_map(of_field).collect()
}

/// The last enumerator of an enum that has one for zero.
fn last_enumerator(scope: Scope<'_>, ty: &Type) -> Option<i128> {
    let Type::Named { name, .. } = ty else { return None };
    let Body::Enum { values, .. } = &scope.types.get(name.as_str())?.body else { return None };
    let values: Vec<i128> = values.iter().filter_map(|(_, value)| value.parse().ok()).collect();
    values.iter().copied().max().filter(|_| values.contains(&0))
}

/// The constants that describe an import, for the bundle's own module. `rust_type` is its name there.
///
/// rustc tells whether a type has invalid values, but not which. So where the parts suggest that some bytes are valid,
/// a constant with those bytes makes rustc prove it.
pub fn describe_import(scope: Scope<'_>, import: usize, rust_type: &Ident, definition: &TypeDef) -> TokenStream {
    let rt = scope.rt;
    let private = quote!(#rt::__private);
    let whole = Type::named(&definition.name, definition.size, definition.align);
    let (mut bools, mut is_plain, mut may_be_zero) = (Vec::new(), Vec::new(), Vec::new());
    for Leaf { path, offset, ty } in leaves(scope, &[], 0, &whole) {
        if *element(&ty) == Type::Scalar(Scalar::Bool) {
            bools.push([offset, ty.size()].map(Literal::u64_unsuffixed));
            continue;
        }
        let project = quote!(|value: &#rust_type| &raw const (*value) #(.#path)*);
        let plain = quote!(!#private::has_niche(#project));
        may_be_zero.push(match last_enumerator(scope, &ty).map(Literal::i128_unsuffixed) {
            Some(last) => quote!((#plain || #private::ends_with(#project, #last))),
            None => plain.clone(),
        });
        is_plain.push(plain);
    }
    // A field that C++ lacks can lie in the padding.
    if bools.is_empty() {
        is_plain.push(quote!(!#private::has_niche(|value: &#rust_type| &raw const *value)));
    }
    let (offsets, lens): (Vec<_>, Vec<_>) = bools.iter().map(|[offset, len]| (offset, len)).unzip();
    let (values, zero, cpp) = (values_name(import), zero_name(import), &definition.name);
    let proofs = quote_spanned! {rust_type.span()=>
        const _: ::core::option::Option<::core::mem::ManuallyDrop<#rust_type>> =
    };
    quote! {
        const #values: #private::Values = {
            const IS_PLAIN: bool = true #(&& #is_plain)*;
            #proofs unsafe { #private::sample(IS_PLAIN, #ARBITRARY_BYTE, &[#((#offsets, #lens)),*]) };
            #[allow(unused_imports)]
            use #private::Otherwise as _;
            match #private::Declared::<#rust_type>::VALUES {
                // A type that another bundle has generated knows its own.
                declared @ #private::Values::Fields(_) => declared,
                _ if IS_PLAIN => #private::Values::Fields(&[#(
                    (#offsets, #private::Values::Array { element: &#private::Values::Bool, stride: 1, len: #lens })
                ),*]),
                _ => #private::Values::Unknown(#cpp),
            }
        };
        const #zero: bool = {
            const MAY_BE_ZERO: bool = true #(&& #may_be_zero)*;
            #proofs unsafe { #private::sample(MAY_BE_ZERO, 0, &[]) };
            #[allow(unused_imports)]
            use #private::Otherwise as _;
            MAY_BE_ZERO || #private::Declared::<#rust_type>::ZERO_IS_VALID
        };
    }
}
