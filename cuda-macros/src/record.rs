//! Generates the Rust types of C++ structs, unions and enums.
//!
//! A *record* is a struct or a union.

use crate::names::{Namer, field_names, item_ident, item_name};
use crate::scope::Scope;
use crate::values;
use cuda_image::__private::manifest::{Body, Field, InitialValue, TypeDef};
use cuda_image::{Scalar, Type};
use proc_macro2::{Ident, Literal, TokenStream};
use quote::quote;
use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::ops::Range;

/// The generated type, with the traits that let it go to a kernel.
pub fn define(scope: Scope<'_>, definition: &TypeDef, layout_id: u64) -> TokenStream {
    let runtime = scope.runtime;
    let name = item_ident(item_name(&definition.path));
    let cpp_name = &definition.name;

    let mut held_imports = BTreeSet::new();
    let ty = Type::named(cpp_name, definition.size, definition.align);
    values::add_held_imports(scope, &ty, &mut held_imports);

    let items = match &definition.body {
        Body::Record { fields, partial } => {
            let gaps = Gaps::of_record(fields, *partial);
            let item = record_struct(scope, definition, &name, fields, gaps);
            let default = constructors(runtime, &name, definition, &held_imports);
            quote!(#item #default)
        }
        Body::Enum { repr, values: enumerators } => enum_struct(scope, cpp_name, &name, repr, enumerators),
    };
    let layout_assertions = layout_assertions(definition, &name);
    let zero_is_valid = values::zero_is_valid(scope, &held_imports);
    let values = values::of_fields(scope, fields_of(definition));
    let size = Literal::u64_unsuffixed(definition.size);
    let align = Literal::u64_unsuffixed(definition.align);
    quote! {
        #items
        #layout_assertions
        #runtime::__adapt_type! { unsafe #name #zero_is_valid }
        unsafe impl #runtime::DeviceType for #name {
            const __SHAPE: #runtime::__private::Shape = #runtime::__private::Shape::Record {
                name: ::core::option::Option::Some(#cpp_name),
                layout_id: ::core::option::Option::Some(#layout_id),
                size: #size,
                align: #align,
            };
            const __VALUES: #runtime::__private::Values = #values;
        }
    }
}

/// A record's fields. An enum has none.
fn fields_of(definition: &TypeDef) -> &[Field] {
    match &definition.body {
        Body::Record { fields, .. } => fields,
        Body::Enum { .. } => &[],
    }
}

/// What a record holds in the bytes that belong to no known field.
#[derive(Clone, Copy)]
enum Gaps {
    /// Only padding.
    Padding,
    /// Padding or data, such as bit-fields.
    MaybeData,
    /// All of its data, because no field is known.
    AllData,
}

impl Gaps {
    fn of_record(fields: &[Field], partial: bool) -> Self {
        if !partial {
            Self::Padding
        } else if fields.is_empty() {
            Self::AllData
        } else {
            Self::MaybeData
        }
    }

    /// The field that fills the gap at `bytes`, if one is needed. What follows the gap is aligned to `next_align`.
    fn filler(self, bytes: Range<u64>, next_align: u64, namer: &mut Namer<'_>) -> Option<TokenStream> {
        let Range { start, end } = bytes;
        if end <= start {
            return None;
        }
        let (name, doc) = match self {
            // Rust pads by itself up to the next multiple of an alignment.
            Self::Padding if start.next_multiple_of(next_align) == end => return None,
            Self::Padding => (format!("padding_at_{start}"), "Padding."),
            Self::MaybeData => {
                (format!("bytes_at_{start}"), "Padding, bit-fields, or other data whose layout cannot be told.")
            }
            Self::AllData => ("bytes".to_owned(), "The bytes, whose layout cannot be told."),
        };
        let name = namer.name(&name);
        let len = Literal::u64_unsuffixed(end - start);
        Some(quote!(#[doc = #doc] pub #name: [u8; #len],))
    }
}

/// The struct that stands for a C++ struct or union.
fn record_struct(scope: Scope<'_>, definition: &TypeDef, name: &Ident, fields: &[Field], gaps: Gaps) -> TokenStream {
    let TypeDef { name: cpp_name, size, align, .. } = definition;

    // The C++ fields are named before any filler, so that their names agree with `field_names`.
    let mut namer = Namer::new(&[]);
    let rust_names = namer.name_fields(fields);

    let mut members = TokenStream::new();
    let mut previous_end = 0;
    for (field, field_name) in fields.iter().zip(rust_names) {
        // A packed struct lowers the alignment of its fields to its own.
        let field_align = field.ty.align().min(*align);
        members.extend(gaps.filler(previous_end..field.offset, field_align, &mut namer));

        let doc = format!("The field `{}`, at byte {}.", field.name, field.offset);
        let ty = scope.rust_type(&field.ty);
        members.extend(quote!(#[doc = #doc] pub #field_name: #ty,));
        previous_end = field.offset + field.ty.size();
    }
    members.extend(gaps.filler(previous_end..*size, *align, &mut namer));

    let repr = record_repr(fields, *align);
    let doc = format!("The C++ type `{cpp_name}`: {size} bytes, aligned to {align}.");
    quote! {
        #[doc = #doc]
        #[derive(Clone, Copy, PartialEq, Debug)]
        #[repr(#repr)]
        pub struct #name { #members }
    }
}

/// The arguments of the `repr` attribute that gives a struct with these fields the alignment `align`.
fn record_repr(fields: &[Field], align: u64) -> TokenStream {
    let natural_align = fields.iter().map(|field| field.ty.align()).max().unwrap_or(1);
    let literal = Literal::u64_unsuffixed(align);
    match natural_align.cmp(&align) {
        Ordering::Less => quote!(C, align(#literal)),
        Ordering::Equal => quote!(C),
        Ordering::Greater => quote!(C, packed(#literal)),
    }
}

/// `zeroed`, and `Default` if the compiler has told what `T{}` is.
fn constructors(
    runtime: &TokenStream,
    name: &Ident,
    definition: &TypeDef,
    held_imports: &BTreeSet<usize>,
) -> TokenStream {
    // Only rustc can tell whether some bytes are a value of an import, and these functions have it check.
    let zeros = if held_imports.is_empty() {
        quote!(unsafe { ::core::mem::zeroed() })
    } else {
        quote!(#runtime::__private::zeroed())
    };
    let initial = match &definition.initial {
        InitialValue::Zeros => Some(zeros.clone()),
        InitialValue::Bytes(bytes) => {
            let bytes = Literal::byte_string(bytes);
            Some(quote!(const { unsafe { #runtime::__private::starting_with(#bytes) } }))
        }
        InitialValue::Unknown => None,
    };
    // `inline` keeps a body, and so that check, out of a program that does not call it.
    let default = initial.map(|initial| {
        quote! {
            /// The value of `T{}` in C++, with its member initialisers.
            impl ::core::default::Default for #name {
                #[inline]
                fn default() -> Self {
                    #initial
                }
            }
        }
    });
    quote! {
        #default
        impl #name {
            /// The value whose bytes are all zero, whatever C++ would initialise them to.
            #[inline]
            pub fn zeroed() -> Self {
                #zeros
            }
        }
    }
}

/// The tuple struct that stands for a C++ enum, with a constant for each enumerator.
fn enum_struct(
    scope: Scope<'_>,
    cpp_name: &str,
    name: &Ident,
    repr: &Type,
    enumerators: &[(String, String)],
) -> TokenStream {
    let mut namer = Namer::new(&[]);
    let mut constants = Vec::new();
    for (enumerator, value) in enumerators {
        let constant = namer.name(enumerator);
        let Ok(value) = value.parse() else { continue };
        let value = enumerator_literal(value, repr);
        let doc = format!("The enumerator `{enumerator}`.");
        constants.push(quote!(#[doc = #doc] pub const #constant: Self = Self(#value);));
    }

    let repr = scope.rust_type(repr);
    let doc = format!("The C++ enum `{cpp_name}`. As in C++, it can hold any value of its integer.");
    quote! {
        #[doc = #doc]
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
        #[repr(transparent)]
        pub struct #name(pub #repr);

        impl #name { #(#constants)* }
    }
}

/// Wraps `value` into the range of the integer `repr`. The C++ compiler may print it with the other sign.
fn enumerator_literal(value: i128, repr: &Type) -> Literal {
    use Scalar::{I8, I16, I32, I64, I128, Isize};

    let is_signed = matches!(repr, Type::Scalar(I8 | I16 | I32 | I64 | I128 | Isize));
    let unused_bits = 128 - 8 * repr.size().clamp(1, 16);
    // Shifting up drops the unused bits. Shifting back fills them with the sign, or with zeros.
    if is_signed {
        Literal::i128_unsuffixed((value << unused_bits) >> unused_bits)
    } else {
        Literal::u128_unsuffixed(((value as u128) << unused_bits) >> unused_bits)
    }
}

/// Asserts that the Rust type `name` has the size, the alignment and the offsets that nvcc used.
fn layout_assertions(definition: &TypeDef, name: &Ident) -> TokenStream {
    let TypeDef { name: cpp_name, size, align, .. } = definition;

    let fields = fields_of(definition);
    let mut offset_assertions = Vec::new();
    for (field, field_name) in fields.iter().zip(field_names(fields)) {
        let message = format!(
            "`{}` is at byte {} of the C++ type `{cpp_name}`, but not of the Rust type",
            field.name, field.offset
        );
        let offset = Literal::u64_unsuffixed(field.offset);
        offset_assertions.push(quote! {
            ::core::assert!(::core::mem::offset_of!(#name, #field_name) == #offset, "{}", #message);
        });
    }

    let message =
        format!("the C++ type `{cpp_name}` has {size} bytes and is aligned to {align}, but the Rust type differs");
    let size = Literal::u64_unsuffixed(*size);
    let align = Literal::u64_unsuffixed(*align);
    quote! {
        const _: () = {
            ::core::assert!(
                ::core::mem::size_of::<#name>() == #size && ::core::mem::align_of::<#name>() == #align,
                "{}",
                #message
            );
            #(#offset_assertions)*
        };
    }
}

/// Gives the type's name to an import, which must have the same layout and fields.
pub fn alias(definition: &TypeDef, import: &TokenStream) -> TokenStream {
    let name = item_ident(item_name(&definition.path));
    let doc = format!("The C++ type `{}`.", definition.name);
    quote!(#[doc = #doc] pub type #name = #import;)
}
