//! Checks a type that the user wrote against the C++ type in the compiled code.
//!
//! The user's type comes in, from a `#[cuda_kernel]` parameter or from an import. A mismatch that shows in its syntax,
//! such as a missing `mut`, goes out as an error at once. A macro cannot see sizes or fields, so the remaining
//! questions go out as assertions for rustc, which carry the span of the user's type.

mod layout;

use crate::user_type::{self, Pointer};
use cuda_image::__private::manifest::{Body, Field, TypeDef};
use cuda_image::Type;
use proc_macro2::{Literal, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, Result};

/// Gathers the assertions about one of the user's types.
///
/// Each message is made of the subject, a requirement such as "so this must be a struct", and the note.
pub struct Checker<'a> {
    pub runtime: &'a TokenStream,
    /// The bundle's structs, unions and enums.
    pub types: &'a [TypeDef],
    /// Whether structs are compared field by field, and not only by size and alignment.
    pub check_fields: bool,
    /// The start of each message, such as "the parameter `n` is `i32`".
    pub subject: String,
    /// The last line of each message.
    pub note: String,
    /// The items that have been generated so far.
    pub assertions: TokenStream,
}

impl<'a> Checker<'a> {
    /// Checks that the user's type `written` can stand for the C++ type `expected`.
    pub fn check(&mut self, written: &syn::Type, expected: &Type) -> Result<()> {
        let written = user_type::ungrouped(written);
        match expected {
            Type::Void => Ok(()),
            Type::ConstPointer(expected_pointee) => {
                let pointer = self.require_pointer(written)?;
                if pointer.is_mutable {
                    return Err(self.error(written, "so the kernel only reads it; remove `mut`"));
                }
                self.check(pointer.pointee, expected_pointee)
            }
            Type::MutPointer(expected_pointee) => {
                let pointer = self.require_pointer(written)?;
                if !pointer.is_mutable {
                    return Err(self.error(written, "so the kernel may write to it; make it `mut`"));
                }
                self.check(pointer.pointee, expected_pointee)
            }
            Type::Untyped(size) => {
                self.check_untyped(written, *size);
                Ok(())
            }
            _ => self.check_value(written, expected),
        }
    }

    /// Checks that `rust_type` has the C++ type's layout and, in each field, its type.
    pub fn check_definition(&mut self, span: Span, rust_type: &TokenStream, definition: &TypeDef) {
        let expected = Type::named(&definition.name, definition.size, definition.align);
        self.check_layout(span, rust_type, &expected);
    }

    fn require_pointer<'t>(&self, written: &'t syn::Type) -> Result<Pointer<'t>> {
        let requirement = "so this must be a pointer, written `&[T]`, `&mut [T]`, `*const T` or `*mut T`";
        user_type::as_pointer(written).ok_or_else(|| self.error(written, requirement))
    }

    /// Checks a type of which the compiled code tells only the size.
    fn check_untyped(&mut self, written: &syn::Type, size: u64) {
        let span = written.span();
        let rust_type = user_type::parameter_type(self.runtime, written).tokens;
        let requirement = format!("so this type must have {size} bytes");
        let size = Literal::u64_unsuffixed(size);
        self.assert(span, quote!(::core::mem::size_of::<#rust_type>() == #size), &requirement);
        self.refuse_host_memory(span, &rust_type);
    }

    /// Checks a type where C++ has a number, an array, a struct, a union or an enum.
    fn check_value(&mut self, written: &syn::Type, expected: &Type) -> Result<()> {
        if user_type::as_pointer(written).is_some() {
            return Err(self.error(written, "so this must not be a pointer"));
        }
        if let Type::Array(expected_element, expected_len) = expected
            && let syn::Type::Array(array) = written
        {
            let requirement = format!("so this array must have {expected_len} elements");
            let written_len = &array.len;
            let expected_len = Literal::u64_unsuffixed(*expected_len);
            self.assert(written_len.span(), quote!((#written_len) == #expected_len), &requirement);
            return self.check(&array.elem, expected_element);
        }
        if self.fields_of(expected).is_some() && user_type::is_primitive(written) {
            return Err(self.error(written, "so this must be a struct"));
        }
        let rust_type = user_type::parameter_type(self.runtime, written).tokens;
        self.check_layout(written.span(), &rust_type, expected);
        Ok(())
    }

    /// The fields of `ty`, if it is one of the bundle's structs or unions.
    pub fn fields_of(&self, ty: &Type) -> Option<&'a [Field]> {
        let Type::Named { name, .. } = ty else { return None };
        let definition = self.types.iter().find(|definition| definition.name == *name)?;
        match &definition.body {
            Body::Record { fields, .. } => Some(fields),
            Body::Enum { .. } => None,
        }
    }

    /// Refuses a `String` or a `Vec` that happens to have the right size.
    fn refuse_host_memory(&mut self, span: Span, rust_type: &TokenStream) {
        let runtime = self.runtime;
        let requirement = "so this type must be plain data, but it owns memory of the host's; use a `#[repr(C)]` \
                           struct and, if that implements `Drop`, `check_fields`";
        self.assert(span, quote!(!#runtime::__private::owns_host_memory::<#rust_type>()), requirement);
    }

    /// Makes rustc report `requirement` at `span` unless the constant expression `condition` holds.
    pub fn assert(&mut self, span: Span, condition: TokenStream, requirement: &str) {
        let message = self.message(requirement);
        self.assertions.extend(quote_spanned!(span=> const _: () = ::core::assert!(#condition, "{}", #message);));
    }

    pub fn error(&self, written: &syn::Type, requirement: &str) -> Error {
        Error::new_spanned(written, self.message(requirement))
    }

    fn message(&self, requirement: &str) -> String {
        format!("{}, {requirement}\n{}", self.subject, self.note)
    }
}
