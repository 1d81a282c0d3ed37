//! Generates the assertions that compare the layout of a user's type with that of a C++ type.
//!
//! The Rust type's name and the C++ type come in. Out go items that compile only if the two agree in size, in alignment
//! and in the kind of data that they hold. With `check_fields`, the same is asserted of each field, and of its offset.

use super::Checker;
use crate::names::{self, field_names};
use crate::values::innermost_element;
use cuda_image::{Scalar, Type};
use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{quote, quote_spanned};

/// The user's type as a whole, or a field at any depth within it.
struct Part<'a> {
    /// Where the user wrote the type.
    span: Span,
    /// The type as a whole.
    rust_type: &'a TokenStream,
    /// The fields that lead from the whole to this part.
    path: Vec<Ident>,
    /// Where C++ has this part, in bytes from the start of the whole.
    offset: u64,
}

impl Part<'_> {
    fn is_whole(&self) -> bool {
        self.path.is_empty()
    }

    /// The field called `name`, which C++ has at `offset` within this part.
    fn field(&self, mut name: Ident, offset: u64) -> Self {
        name.set_span(self.span);
        let mut path = self.path.clone();
        path.push(name);
        Self { span: self.span, rust_type: self.rust_type, path, offset: self.offset + offset }
    }

    /// What messages call this part.
    fn description(&self) -> String {
        if self.is_whole() {
            return "this type".to_owned();
        }
        let names: Vec<String> = self.path.iter().map(Ident::to_string).collect();
        format!("its field `{}`", names.join("."))
    }

    /// A closure from the whole to this part. Rust cannot name a field's type, but it can infer it from this.
    fn projection(&self) -> TokenStream {
        let Self { span, rust_type, path, .. } = self;
        quote_spanned!(*span=> |value: &#rust_type| &raw const (*value) #(.#path)*)
    }
}

impl Checker<'_> {
    /// Checks that `rust_type`, which the user wrote at `span`, is laid out like `expected`.
    pub fn check_layout(&mut self, span: Span, rust_type: &TokenStream, expected: &Type) {
        let whole = Part { span, rust_type, path: Vec::new(), offset: 0 };
        self.check_part(&whole, expected);
    }

    fn check_part(&mut self, part: &Part<'_>, expected: &Type) {
        if !part.is_whole() {
            self.check_offset(part);
        }
        if let Some(numeric_type) = numeric_type(self.runtime, expected) {
            self.check_numeric(part, expected, &numeric_type);
            return;
        }
        let projection = part.projection();
        self.check_size_and_alignment(part, &projection, expected);
        self.check_kind(part, &projection, expected);

        let fields = if self.check_fields { self.fields_of(expected).unwrap_or_default() } else { &[] };
        if fields.is_empty() && part.is_whole() {
            self.refuse_host_memory(part.span, part.rust_type);
        }
        for (field, name) in fields.iter().zip(field_names(fields)) {
            self.check_part(&part.field(name, field.offset), &field.ty);
        }
    }

    fn check_offset(&mut self, part: &Part<'_>) {
        let Part { span, rust_type, path, offset } = part;
        let requirement = format!("so {} must be at byte {offset}", part.description());
        let offset = Literal::u64_unsuffixed(*offset);
        let condition = quote_spanned!(*span=> ::core::mem::offset_of!(#rust_type, #(#path).*) == #offset);
        self.assert(*span, condition, &requirement);
    }

    /// Where C++ has a number or an array of numbers, requires `numeric_type` or a type that can stand for it.
    fn check_numeric(&mut self, part: &Part<'_>, expected: &Type, numeric_type: &TokenStream) {
        let runtime = self.runtime;
        let requirement = format!("so {} must be `{expected}`", part.description());
        let bound = quote!(#runtime::Element<#numeric_type>);
        let fits_trait = self.fits_trait(&bound, &requirement, ", not `{Self}`");
        let projection = part.projection();
        self.assertions.extend(quote! {
            const _: () = {
                #fits_trait
                const fn fits<__T, __F: __Fits>(_: fn(&__T) -> *const __F) {}
                fits(#projection)
            };
        });
    }

    fn check_size_and_alignment(&mut self, part: &Part<'_>, projection: &TokenStream, expected: &Type) {
        let runtime = self.runtime;
        let size = expected.size();
        let align = expected.align();
        let requirement = format!("so {} must have {size} bytes and be aligned to {align}", part.description());
        let size = Literal::u64_unsuffixed(size);
        let align = Literal::u64_unsuffixed(align);
        let condition = quote!(::core::matches!(#runtime::__private::field_layout(#projection), (#size, #align)));
        self.assert(part.span, condition, &requirement);
    }

    /// Where C++ has a pointer or an enum, refuses a float, and a pointer to another number.
    fn check_kind(&mut self, part: &Part<'_>, projection: &TokenStream, expected: &Type) {
        let holds_records = self.fields_of(innermost_element(expected)).is_some();
        if holds_records {
            return;
        }
        let runtime = self.runtime;
        let bound = match expected {
            Type::ConstPointer(pointee) | Type::MutPointer(pointee) => {
                let pointee = pointee_kind(runtime, pointee);
                quote!(#runtime::__private::StandsForPointer<#pointee>)
            }
            _ => quote!(#runtime::__private::StandsForInteger),
        };
        let requirement = format!("so {} must be `{expected}`", part.description());
        let fits_trait = self.fits_trait(&bound, &requirement, "");
        let call = quote_spanned!(part.span=> fits((&#runtime::__private::field(#projection)).kind()));
        self.assertions.extend(quote! {
            #[allow(unused_imports, clippy::needless_borrow)]
            const _: fn() = || {
                use #runtime::__private::{KnownKind as _, OpaqueKind as _};
                #fits_trait
                fn fits(_: impl __Fits) {}
                #call
            };
        });
    }

    /// Defines a trait `__Fits` for the types that meet `bound`. For any other type, rustc reports `requirement`.
    ///
    /// `template_suffix` ends the message. It is not escaped, so it can name the offending type as `{Self}`.
    pub fn fits_trait(&self, bound: &TokenStream, requirement: &str, template_suffix: &str) -> TokenStream {
        let message = format!("{}, {}{template_suffix}", escape_braces(&self.subject), escape_braces(requirement));
        let note = escape_braces(&self.note);
        quote! {
            #[diagnostic::on_unimplemented(message = #message, label = "another type", note = #note)]
            trait __Fits {}
            #[diagnostic::do_not_recommend]
            impl<__T: #bound> __Fits for __T {}
        }
    }
}

/// rustc reads the text of a `diagnostic` attribute as a format string.
fn escape_braces(text: &str) -> String {
    text.replace('{', "{{").replace('}', "}}")
}

/// The type by which `StandsForPointer` knows this pointee. Integers of one width are alike, whatever their sign.
fn pointee_kind(runtime: &TokenStream, pointee: &Type) -> TokenStream {
    match pointee.fixed_width() {
        Type::Scalar(Scalar::I32 | Scalar::U32) => quote!(::core::primitive::i32),
        Type::Scalar(Scalar::I64 | Scalar::U64) => quote!(::core::primitive::i64),
        Type::Scalar(Scalar::F32) => quote!(::core::primitive::f32),
        Type::Scalar(Scalar::F64) => quote!(::core::primitive::f64),
        // Bytes and small floats are often held in wider words.
        _ => quote!(#runtime::Void),
    }
}

/// The Rust type for `ty`, if that is a number or an array of numbers.
fn numeric_type(runtime: &TokenStream, ty: &Type) -> Option<TokenStream> {
    match ty {
        Type::Scalar(scalar) if names::is_small_float(*scalar) => Some(names::scalar(runtime, *scalar)),
        Type::Scalar(scalar) => {
            let name = names::scalar(runtime, *scalar);
            Some(quote!(::core::primitive::#name))
        }
        Type::Array(element, len) => {
            let element = numeric_type(runtime, element)?;
            let len = Literal::u64_unsuffixed(*len);
            Some(quote!([#element; #len]))
        }
        _ => None,
    }
}
