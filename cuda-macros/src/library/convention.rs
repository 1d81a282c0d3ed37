//! Checks that a type that the user wrote is passed to a function as the C++ type is.
//!
//! Both types come in, and assertions for rustc go out. Real `extern` blocks are loose, so any two integers or pointers of
//! one size agree, and so do structs whose fields differ only in their names and signs.

use super::user_struct::{self, Holds, UserField};
use crate::check::Checker;
use crate::user_type;
use cuda_image::__private::manifest::HostType;
use cuda_image::{Scalar, Type};
use proc_macro2::{Literal, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{Member, Result};

/// An alignment up to this one makes no difference to a call.
const REGISTER_BYTES: u64 = 8;
/// The most fields of a C++ struct that are compared, counting each of an array of structs.
const MAX_RUNS: usize = 1024;

/// The type as messages show it.
pub fn spell(ty: &HostType) -> String {
    match ty {
        HostType::Value(ty) => ty.to_string(),
        HostType::Stream => "cudaStream_t".to_owned(),
        HostType::Status => "cudaError_t".to_owned(),
        HostType::Callback(_) => "a pointer to a function".to_owned(),
    }
}

/// Gathers the assertions about one parameter or result.
pub struct Comparison<'a> {
    pub checker: Checker<'a>,
}

/// A field of a C++ struct, at any depth, that is a number, a pointer or an array of them.
struct Run {
    /// The names that lead to it, joined by `.`.
    path: String,
    offset: u64,
    size: u64,
    element_size: u64,
    is_float: bool,
}

fn is_float(ty: &Type) -> bool {
    matches!(ty, Type::Scalar(Scalar::F32 | Scalar::F64))
}

impl Comparison<'_> {
    pub fn check(&mut self, written: &syn::Type, expected: &HostType) -> Result<()> {
        match expected {
            HostType::Value(ty) if self.checker.fields_of(ty).is_some() => return self.check_struct(written, ty),
            HostType::Value(ty) if is_float(ty) => self.check_float(written, ty),
            HostType::Value(ty) => self.check_integer(written, ty.size()),
            HostType::Status => self.check_integer(written, 4),
            HostType::Stream | HostType::Callback(_) => self.check_integer(written, 8),
        }
        Ok(())
    }

    /// A condition: whether the field at `path` in a type is a float. An empty path is the type itself.
    fn is_float_at(&self, rust_type: &TokenStream, path: &[Member]) -> TokenStream {
        let runtime = self.checker.runtime;
        let class = quote!(#runtime::__private::abi::Class::of(&raw const (*value) #(.#path)*));
        quote!({
            #[allow(unused_imports)]
            use #runtime::__private::abi::NotFloat as _;
            #runtime::__private::abi::is_float(|value: &#rust_type| #class.kind())
        })
    }

    /// A condition: whether the field is a float or an array of them.
    fn holds_floats(&self, rust_type: &TokenStream, field: &UserField) -> TokenStream {
        match field.holds {
            Holds::Floats => quote!(true),
            Holds::Integers => quote!(false),
            Holds::Unknown => self.is_float_at(rust_type, &field.path),
        }
    }

    /// A condition: whether the type is a float, or a struct of nothing else.
    fn is_float(&self, written: &syn::Type) -> TokenStream {
        let rust_type = written.to_token_stream();
        let Some(fields) = user_struct::fields(user_type::ungrouped(written)) else {
            return self.is_float_at(&rust_type, &[]);
        };
        let conditions = fields.iter().map(|field| {
            let holds_floats = self.holds_floats(&rust_type, field);
            let path = &field.path;
            let run = self.run_of(&rust_type, path, &quote!(false));
            quote!((#holds_floats || #run.size == 0))
        });
        quote!((true #(&& #conditions)*))
    }

    /// An expression for the `Run` of the field at `path`.
    fn run_of(&self, rust_type: &TokenStream, path: &[Member], is_float: &TokenStream) -> TokenStream {
        let runtime = self.checker.runtime;
        let offset = quote!(::core::mem::offset_of!(#rust_type, #(#path).*));
        quote!(#runtime::__private::abi::Run::of(|value: &#rust_type| &raw const (*value) #(.#path)*, #offset, #is_float))
    }

    fn check_float(&mut self, written: &syn::Type, expected: &Type) {
        let is_float = self.is_float(written);
        let size = Literal::u64_unsuffixed(expected.size());
        // Two `f32`s are not one `f64`.
        let condition = quote!(::core::mem::size_of::<#written>() == #size && ::core::mem::align_of::<#written>() == #size && #is_float);
        self.checker.assert(written.span(), condition, &format!("so this must be `{expected}`"));
    }

    fn check_integer(&mut self, written: &syn::Type, size: u64) {
        let is_float = self.is_float(written);
        let or_pointer = if size == REGISTER_BYTES { " or a pointer" } else { "" };
        let requirement = format!("so this must be an integer{or_pointer} of {} bits", 8 * size);
        let size = Literal::u64_unsuffixed(size);
        self.checker.assert(
            written.span(),
            quote!(::core::mem::size_of::<#written>() == #size && !#is_float),
            &requirement,
        );
    }

    fn check_struct(&mut self, written: &syn::Type, expected: &Type) -> Result<()> {
        let bare = user_type::ungrouped(written);
        let mut runs = Vec::new();
        self.add_runs(&mut runs, "", 0, expected);
        if user_type::is_primitive(bare) || user_type::as_pointer(bare).is_some() {
            // A struct that holds one number is passed as that number is.
            let lone = runs.first().filter(|run| run.element_size == expected.size());
            match lone.map(|run| (run.is_float, run.size)) {
                Some((true, 4)) => self.check_float(written, &Type::Scalar(Scalar::F32)),
                Some((true, 8)) => self.check_float(written, &Type::Scalar(Scalar::F64)),
                Some((false, size @ (4 | 8))) => self.check_integer(written, size),
                _ => return Err(self.checker.error(written, "so this must be a struct")),
            }
            return Ok(());
        }
        let span = written.span();
        let requirement =
            format!("so this type must have {} bytes and be aligned to {}", expected.size(), expected.align());
        let size = Literal::u64_unsuffixed(expected.size());
        let alignment = match Literal::u64_unsuffixed(expected.align().max(REGISTER_BYTES)) {
            align if expected.align() > REGISTER_BYTES => quote!(== #align),
            align => quote!(<= #align),
        };
        let condition =
            quote!(::core::mem::size_of::<#written>() == #size && ::core::mem::align_of::<#written>() #alignment);
        self.checker.assert(span, condition, &requirement);

        if let Some(fields) = user_struct::fields(bare) {
            self.check_fields(span, &written.to_token_stream(), &fields, &runs);
        }
        Ok(())
    }

    fn add_runs(&self, runs: &mut Vec<Run>, path: &str, offset: u64, ty: &Type) {
        let element = crate::values::innermost_element(ty);
        let Some(fields) = self.checker.fields_of(element) else {
            let path = path.to_owned();
            runs.push(Run { path, offset, size: ty.size(), element_size: element.size(), is_float: is_float(element) });
            return;
        };
        let separator = if path.is_empty() { "" } else { "." };
        let starts = (offset..offset + ty.size()).step_by(element.size().max(1) as usize).take(MAX_RUNS);
        for (start, field) in starts.flat_map(|start| fields.iter().map(move |field| (start, field))) {
            if runs.len() < MAX_RUNS {
                self.add_runs(runs, &format!("{path}{separator}{}", field.name), start + field.offset, &field.ty);
            }
        }
    }

    /// Asserts one condition, so that a struct whose fields have all moved gives one error.
    fn check_fields(&mut self, span: Span, rust_type: &TokenStream, fields: &[UserField], runs: &[Run]) {
        let runtime = self.checker.runtime;
        let run_type = quote!(#runtime::__private::abi::Run);
        let of_cpp = runs.iter().map(|Run { offset, size, element_size, is_float, .. }| {
            let [offset, size, element_size] =
                [offset, size, element_size].map(|number| Literal::u64_unsuffixed(*number));
            quote!(#run_type { offset: #offset, size: #size, element_size: #element_size, is_float: #is_float })
        });
        let of_rust =
            fields.iter().map(|field| self.run_of(rust_type, &field.path, &self.holds_floats(rust_type, field)));

        let mut conditions = Vec::new();
        for (index, field) in fields.iter().enumerate() {
            conditions.push(match field.holds {
                // It may be an alias of a float, or else anything.
                Holds::Unknown => quote!((!rust[#index].is_float || rust[#index].agrees_with(cpp))),
                _ => quote!(rust[#index].agrees_with(cpp)),
            });
            // Two fields of one type that have changed places show only in their names.
            if let Some(namesake) = runs.iter().position(|run| run.path == field.name()) {
                conditions.push(quote!(rust[#index].offset == cpp[#namesake].offset));
            }
        }
        conditions.extend((0..runs.len()).map(|index| quote!(cpp[#index].is_covered_by(rust))));
        let condition = quote!({
            let cpp: &[#run_type] = &[#(#of_cpp),*];
            let rust: &[#run_type] = &[#(#of_rust),*];
            true #(&& #conditions)*
        });

        let show = |run: &Run| {
            let kind = if run.is_float { "a float" } else { "an integer" };
            format!("`{}` ({kind} of {} bits at byte {})", run.path, 8 * run.element_size, run.offset)
        };
        let shown = cuda_image::__private::list(runs.iter().take(16).map(show));
        self.checker.assert(span, condition, &format!("so this type's fields must be laid out as {shown}"));
    }
}
