//! The Rust types of C++ structs, unions and enums.

use crate::names::{Namer, Scope, ident};
use crate::values;
use cuda_image::__private::manifest::{Body, Field, TypeDef};
use cuda_image::Type;
use proc_macro2::{Ident, Literal, TokenStream};
use quote::quote;
use std::collections::BTreeSet;

fn own_name(definition: &TypeDef) -> Ident {
    ident(definition.path.last().map_or("", String::as_str))
}

/// The Rust name of each field.
pub fn field_names(fields: &[Field]) -> (Vec<Ident>, Namer<'static>) {
    let mut namer = Namer::new(&[]);
    (fields.iter().map(|field| namer.name(&field.name)).collect(), namer)
}

/// The generated type, with the traits that let it go to a kernel.
pub fn define(scope: Scope<'_>, definition: &TypeDef, layout_id: u64) -> TokenStream {
    let mut imports = BTreeSet::new();
    values::add_imports(scope, &Type::named(&definition.name, definition.size, definition.align), &mut imports);
    let (rt, name, cpp) = (scope.rt, own_name(definition), &definition.name);
    let [size, align] = [definition.size, definition.align].map(Literal::u64_unsuffixed);
    let item = match &definition.body {
        Body::Record { fields, partial } => {
            let item = record(scope, definition, fields, *partial);
            // Only the compiler can tell whether zeros are a value of an imported type.
            let zeros = match imports.is_empty() {
                true => quote!(unsafe { ::core::mem::zeroed() }),
                false => quote!(#rt::__private::zeroed()),
            };
            quote! {
                #item
                impl ::core::default::Default for #name {
                    // This keeps the body, and so that check, out of a program that does not call it.
                    #[inline]
                    fn default() -> Self {
                        #zeros
                    }
                }
            }
        }
        Body::Enum { repr, values } => {
            // The compiler may print a value with the other sign than its type's.
            let (spare, signed) = (128 - 8 * repr.size().clamp(1, 16), repr.to_string().starts_with('i'));
            let literal = |value: i128| match signed {
                true => Literal::i128_unsuffixed(value << spare >> spare),
                false => Literal::u128_unsuffixed((value as u128) << spare >> spare),
            };
            let (repr, mut namer) = (scope.ty(repr), Namer::new(&[]));
            let constants = values.iter().filter_map(|(enumerator, value)| {
                let (constant, value) = (namer.name(enumerator), literal(value.parse().ok()?));
                let doc = format!("The enumerator `{enumerator}`.");
                Some(quote!(#[doc = #doc] pub const #constant: Self = Self(#value);))
            });
            let doc = format!("The C++ enum `{cpp}`. As in C++, it can hold any value of its integer.");
            quote! {
                #[doc = #doc]
                #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
                #[repr(transparent)]
                pub struct #name(pub #repr);

                impl #name { #(#constants)* }
            }
        }
    };
    let checks = layout_checks(definition, &name);
    let values =
        values::of_fields(scope, if let Body::Record { fields, .. } = &definition.body { fields } else { &[] });
    let zero_is_valid = values::zero_is_valid(scope, &imports);
    quote! {
        #item
        #checks
        unsafe impl #rt::__private::DeviceRepr for #name {}
        unsafe impl #rt::__private::ValidAsZeroBits for #name #zero_is_valid {}
        unsafe impl #rt::DeviceType for #name {
            const __SHAPE: #rt::__private::Shape = #rt::__private::Shape::Record {
                name: ::core::option::Option::Some(#cpp),
                layout_id: ::core::option::Option::Some(#layout_id),
                size: #size,
                align: #align,
            };
            const __VALUES: #rt::__private::Values = #values;
        }
    }
}

fn record(scope: Scope<'_>, definition: &TypeDef, fields: &[Field], partial: bool) -> TokenStream {
    let TypeDef { name: cpp, size, align, .. } = definition;
    let (names, mut namer) = field_names(fields);
    // Rust pads by itself up to the next multiple of an alignment. Any other gap, or one that holds data, is a field.
    let mut gap = |start: u64, end: u64, align: u64| {
        let (name, doc) = match partial {
            _ if end <= start => return None,
            false if start.next_multiple_of(align) == end => return None,
            false => (format!("padding_at_{start}"), "Padding."),
            true if fields.is_empty() => ("bytes".to_owned(), "The bytes, whose layout cannot be told."),
            true => (format!("bytes_at_{start}"), "Padding, bit-fields, or other data whose layout cannot be told."),
        };
        let (name, len) = (namer.name(&name), Literal::u64_unsuffixed(end - start));
        Some(quote!(#[doc = #doc] pub #name: [u8; #len],))
    };
    let (mut members, mut end) = (TokenStream::new(), 0);
    for (field, name) in fields.iter().zip(names) {
        members.extend(gap(end, field.offset, field.ty.align().min(*align)));
        let (doc, ty) = (format!("The field `{}`, at byte {}.", field.name, field.offset), scope.ty(&field.ty));
        members.extend(quote!(#[doc = #doc] pub #name: #ty,));
        end = field.offset + field.ty.size();
    }
    members.extend(gap(end, *size, *align));

    let (natural, literal) =
        (fields.iter().map(|field| field.ty.align()).max().unwrap_or(1), Literal::u64_unsuffixed(*align));
    let repr = match natural.cmp(align) {
        std::cmp::Ordering::Less => quote!(C, align(#literal)),
        std::cmp::Ordering::Equal => quote!(C),
        std::cmp::Ordering::Greater => quote!(C, packed(#literal)),
    };
    let (name, doc) = (own_name(definition), format!("The C++ type `{cpp}`: {size} bytes, aligned to {align}."));
    quote! {
        #[doc = #doc]
        #[derive(Clone, Copy, PartialEq, Debug)]
        #[repr(#repr)]
        pub struct #name { #members }
    }
}

/// Asserts that `ty` has the size, the alignment and the offsets that nvcc used.
fn layout_checks(definition: &TypeDef, ty: &Ident) -> TokenStream {
    let TypeDef { name: cpp, size, align, body, .. } = definition;
    let message = format!("the C++ type `{cpp}` has {size} bytes and is aligned to {align}, but the Rust type differs");
    let [size, align] = [*size, *align].map(Literal::u64_unsuffixed);
    let fields = if let Body::Record { fields, .. } = body { &fields[..] } else { &[] };
    let offsets = fields.iter().zip(field_names(fields).0).map(|(field, name)| {
        let message =
            format!("`{}` is at byte {} of the C++ type `{cpp}`, but not of the Rust type", field.name, field.offset);
        let offset = Literal::u64_unsuffixed(field.offset);
        quote!(::core::assert!(::core::mem::offset_of!(#ty, #name) == #offset, "{}", #message);)
    });
    quote! {
        const _: () = {
            ::core::assert!(::core::mem::size_of::<#ty>() == #size && ::core::mem::align_of::<#ty>() == #align, "{}", #message);
            #(#offsets)*
        };
    }
}

/// Gives the type's name to another type, which must have the same layout and fields.
pub fn alias(definition: &TypeDef, other: &TokenStream) -> TokenStream {
    let (name, doc) = (own_name(definition), format!("The C++ type `{}`.", definition.name));
    quote!(#[doc = #doc] pub type #name = #other;)
}

/// Keeps the name that an earlier release gave the type. `scope` is that of the module which had it.
pub fn former_name(scope: Scope<'_>, definition: &TypeDef, former_path: &[String]) -> TokenStream {
    let ty = scope.ty(&Type::named(&definition.name, definition.size, definition.align));
    let former = ident(former_path.last().map_or("", String::as_str));
    quote!(#[doc(hidden)] #[allow(unused_imports)] pub use #ty as #former;)
}
