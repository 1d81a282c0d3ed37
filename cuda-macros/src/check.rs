//! Checks a type that the user wrote against the compiled code.
//!
//! What can be seen in the tokens is an error at once. The rest is left to rustc, in assertions that carry the span of
//! the user's type.

use crate::names::{self, is_ours};
use crate::record::field_names;
use cuda_image::__private::manifest::{Body, TypeDef};
use cuda_image::{Scalar, Type};
use proc_macro2::{Literal, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, GenericArgument, PathArguments, Result};

const NUMBERS: &str = "bool i8 u8 i16 u16 i32 u32 i64 u64 i128 u128 isize usize f32 f64";

pub struct Checker<'a> {
    pub rt: &'a TokenStream,
    pub types: &'a [TypeDef],
    pub check_fields: bool,
    /// "the parameter `n` is `i32`", to start each message.
    pub subject: String,
    /// To end each message.
    pub note: String,
    pub assertions: TokenStream,
}

/// The pointee and whether it is mutable, for each way of writing a pointer.
fn as_pointer(ty: &syn::Type) -> Option<(&syn::Type, bool)> {
    match ty {
        syn::Type::Reference(reference) => {
            let pointee = if let syn::Type::Slice(slice) = &*reference.elem { &slice.elem } else { &reference.elem };
            Some((pointee, reference.mutability.is_some()))
        }
        syn::Type::Ptr(pointer) => Some((&pointer.elem, matches!(pointer.mutability, syn::PointerMutability::Mut(_)))),
        syn::Type::Path(path) => {
            let last = path.path.segments.last().filter(|last| last.ident == "ConstPtr" || last.ident == "MutPtr")?;
            let PathArguments::AngleBracketed(arguments) = &last.arguments else { return None };
            let GenericArgument::Type(pointee) = arguments.args.first()? else { return None };
            Some((pointee, last.ident == "MutPtr"))
        }
        _ => None,
    }
}

/// A type that came through `macro_rules!` is wrapped in an invisible group.
fn unwrapped(ty: &syn::Type) -> &syn::Type {
    match ty {
        syn::Type::Group(group) => unwrapped(&group.elem),
        syn::Type::Paren(paren) => unwrapped(&paren.elem),
        other => other,
    }
}

fn is_named(ty: &syn::Type, names: &str) -> bool {
    let syn::Type::Path(path) = ty else { return false };
    path.path.segments.last().is_some_and(|last| names.split(' ').any(|name| last.ident == name))
}

/// The parameter type that the user's type stands for, and whether it takes more than itself.
pub fn parameter_type(rt: &TokenStream, ty: &syn::Type) -> (TokenStream, bool) {
    let ty = unwrapped(ty);
    match (as_pointer(ty), ty) {
        (Some((pointee, mutable)), _) => {
            let pointee = parameter_type(rt, pointee).0;
            (if mutable { quote!(#rt::MutPtr<#pointee>) } else { quote!(#rt::ConstPtr<#pointee>) }, true)
        }
        (_, syn::Type::Array(array)) => {
            let (element, len) = (parameter_type(rt, &array.elem).0, &array.len);
            (quote!([#element; #len]), false)
        }
        _ if is_named(ty, "c_void") => (quote!(#rt::Void), false),
        _ => (ty.to_token_stream(), is_named(ty, "F16 Bf16 F8E4M3 F8E5M2 Untyped")),
    }
}

impl Checker<'_> {
    fn error(&self, ty: &syn::Type, what: &str) -> Error {
        Error::new_spanned(ty, format!("{}, {what}\n{}", self.subject, self.note))
    }

    pub fn check(&mut self, ty: &syn::Type, expected: &Type) -> Result<()> {
        let ty = unwrapped(ty);
        let (own, span) = (parameter_type(self.rt, ty).0, ty.span());
        match (expected, as_pointer(ty), ty) {
            (Type::Void, ..) => {}
            (Type::ConstPointer(pointee), Some((own, false)), _)
            | (Type::MutPointer(pointee), Some((own, true)), _) => {
                self.check(own, pointee)?;
            }
            (Type::ConstPointer(_), Some(_), _) => {
                return Err(self.error(ty, "so the kernel only reads it; remove `mut`"));
            }
            (Type::MutPointer(_), Some(_), _) => {
                return Err(self.error(ty, "so the kernel may write to it; make it `mut`"));
            }
            (Type::ConstPointer(_) | Type::MutPointer(_), None, _) => {
                return Err(
                    self.error(ty, "so this must be a pointer, written `&[T]`, `&mut [T]`, `*const T` or `*mut T`")
                );
            }
            (Type::Untyped(size), ..) => {
                let (size, what) = (Literal::u64_unsuffixed(*size), format!("so this type must have {size} bytes"));
                self.assert(span, quote!(::core::mem::size_of::<#own>() == #size), &what);
                self.refuse_host_memory(span, &own);
            }
            (_, Some(_), _) => return Err(self.error(ty, "so this must not be a pointer")),
            (Type::Array(element, len), _, syn::Type::Array(array)) => {
                let (own, what) = (&array.len, format!("so this array must have {len} elements"));
                let len = Literal::u64_unsuffixed(*len);
                self.assert(own.span(), quote!((#own) == #len), &what);
                self.check(&array.elem, element)?;
            }
            (Type::Named { name, .. }, ..) if is_named(ty, NUMBERS) && self.fields_of(name).is_some() => {
                return Err(self.error(ty, "so this must be a struct"));
            }
            _ => self.check_layout(span, &own, &[], 0, expected),
        }
        Ok(())
    }

    /// Checks that `ty` has the C++ type's layout and, in each field, its type.
    pub fn check_definition(&mut self, span: Span, ty: &TokenStream, definition: &TypeDef) {
        self.check_layout(span, ty, &[], 0, &Type::named(&definition.name, definition.size, definition.align));
    }

    fn fields_of(&self, name: &str) -> Option<&[cuda_image::__private::manifest::Field]> {
        match &self.types.iter().find(|definition| definition.name == name)?.body {
            Body::Record { fields, .. } => Some(fields),
            Body::Enum { .. } => None,
        }
    }

    /// Checks the part of `ty` that the fields in `path` lead to, which C++ has at `offset`.
    fn check_layout(&mut self, span: Span, ty: &TokenStream, path: &[syn::Ident], offset: u64, expected: &Type) {
        let (rt, field) = (self.rt, path.iter().map(ToString::to_string).collect::<Vec<_>>().join("."));
        let part = if path.is_empty() { "this type".to_owned() } else { format!("its field `{field}`") };
        let project = quote_spanned!(span=> |value: &#ty| &raw const (*value) #(.#path)*);
        if !path.is_empty() {
            let (what, offset) = (format!("so {part} must be at byte {offset}"), Literal::u64_unsuffixed(offset));
            self.assert(span, quote_spanned!(span=> ::core::mem::offset_of!(#ty, #(#path).*) == #offset), &what);
        }
        if let Some(numbers) = numbers(rt, expected) {
            let what = format!("so {part} must be `{expected}`");
            let fits = self.fits_trait(&what, ", not `{Self}`", &quote!(#rt::Element<#numbers>));
            self.assertions.extend(quote! {
                const _: () = {
                    #fits
                    const fn fits<__T, __F: __Fits>(_: fn(&__T) -> *const __F) {}
                    fits(#project)
                };
            });
            return;
        }
        let what = format!("so {part} must have {} bytes and be aligned to {}", expected.size(), expected.align());
        let [size, align] = [expected.size(), expected.align()].map(Literal::u64_unsuffixed);
        self.assert(span, quote!(::core::matches!(#rt::__private::field_layout(#project), (#size, #align))), &what);
        self.check_kind(span, &project, &part, expected);

        let fields = if let Type::Named { name, .. } = expected { self.fields_of(name) } else { None };
        let fields = fields.filter(|_| self.check_fields).unwrap_or_default().to_vec();
        if fields.is_empty() && path.is_empty() {
            self.refuse_host_memory(span, ty);
        }
        for (field, mut name) in fields.iter().zip(field_names(&fields).0) {
            name.set_span(span);
            self.check_layout(span, ty, &[path, &[name]].concat(), offset + field.offset, &field.ty);
        }
    }

    /// Where C++ has a pointer or an enum, refuses a float, and a pointer to another number.
    fn check_kind(&mut self, span: Span, project: &TokenStream, part: &str, expected: &Type) {
        let rt = self.rt;
        let mut element = expected;
        while let Type::Array(inner, _) = element {
            element = inner;
        }
        let bound = match (expected, element) {
            (Type::ConstPointer(pointee) | Type::MutPointer(pointee), _) => {
                let pointee = match pointee.fixed_width() {
                    Type::Scalar(Scalar::I32 | Scalar::U32) => quote!(::core::primitive::i32),
                    Type::Scalar(Scalar::I64 | Scalar::U64) => quote!(::core::primitive::i64),
                    Type::Scalar(Scalar::F32) => quote!(::core::primitive::f32),
                    Type::Scalar(Scalar::F64) => quote!(::core::primitive::f64),
                    // Bytes and small floats are often held in wider words.
                    _ => quote!(#rt::Void),
                };
                quote!(StandsForPointer<#pointee>)
            }
            (_, Type::Named { name, .. }) if self.fields_of(name).is_some() => return,
            _ => quote!(StandsForInteger),
        };
        let fits = self.fits_trait(&format!("so {part} must be `{expected}`"), "", &quote!(#rt::__private::#bound));
        let call = quote_spanned!(span=> fits((&#rt::__private::field(#project)).kind()));
        self.assertions.extend(quote! {
            #[allow(unused_imports, clippy::needless_borrow)]
            const _: fn() = || {
                use #rt::__private::{KnownKind as _, OpaqueKind as _};
                #fits
                fn fits(_: impl __Fits) {}
                #call
            };
        });
    }

    /// A trait `__Fits` for the types that meet `bound`. For any other, rustc says `what` and then `ending`.
    fn fits_trait(&self, what: &str, ending: &str, bound: &TokenStream) -> TokenStream {
        let escape = |text: &str| text.replace('{', "{{").replace('}', "}}");
        let message = format!("{}, {}{ending}", escape(&self.subject), escape(what));
        let note = escape(&self.note);
        quote! {
            #[diagnostic::on_unimplemented(message = #message, label = "another type", note = #note)]
            trait __Fits {}
            #[diagnostic::do_not_recommend]
            impl<__T: #bound> __Fits for __T {}
        }
    }

    /// Refuses a `String` or a `Vec` that happens to have the right size.
    fn refuse_host_memory(&mut self, span: Span, ty: &TokenStream) {
        let rt = self.rt;
        let what = "so this type must be plain data, but it owns memory of the host's; use a `#[repr(C)]` struct and, \
                    if that implements `Drop`, `check_fields`";
        self.assert(span, quote!(!#rt::__private::owns_host_memory::<#ty>()), what);
    }

    fn assert(&mut self, span: Span, condition: TokenStream, what: &str) {
        let message = format!("{}, {what}\n{}", self.subject, self.note);
        self.assertions.extend(quote_spanned!(span=> const _: () = ::core::assert!(#condition, "{}", #message);));
    }
}

/// The Rust type, if it is a number or an array of them.
fn numbers(rt: &TokenStream, ty: &Type) -> Option<TokenStream> {
    match ty {
        Type::Scalar(scalar) if is_ours(*scalar) => Some(names::scalar(rt, *scalar)),
        Type::Scalar(scalar) => {
            let name = names::scalar(rt, *scalar);
            Some(quote!(::core::primitive::#name))
        }
        Type::Array(element, len) => {
            let (element, len) = (numbers(rt, element)?, Literal::u64_unsuffixed(*len));
            Some(quote!([#element; #len]))
        }
        _ => None,
    }
}
