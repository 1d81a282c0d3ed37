//! Generates the code that finds out the layout of a user's type.

use super::Forms;
use crate::names::{self, Namer, field_names, local};
use cuda_image::__private::manifest::Field;
use cuda_image::Type;
use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{quote, quote_spanned};

/// How many fields of one type are looked for by name. A struct that comes after them must derive its layout.
const MAX_FIELDS: usize = 512;

/// How much a walk finds out.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// No field is looked for, so a type with other or private fields compiles.
    NoFields,
    Fields,
    /// Also which enums have a zero, as an import's values need.
    Values,
}

pub struct Walk<'a, 'f> {
    forms: &'f mut Forms<'a>,
    /// Where the user wrote the type.
    span: Span,
    depth: Depth,
    /// The path of `cuda_rt`'s items for layouts.
    layout: TokenStream,
    pub statements: TokenStream,
    locals: usize,
    fields_left: usize,
    /// The C++ structs that are being walked, each with the probe of its Rust type.
    ancestors: Vec<(Type, Ident)>,
}

impl<'a, 'f> Walk<'a, 'f> {
    pub fn new(forms: &'f mut Forms<'a>, span: Span, depth: Depth) -> Self {
        let runtime = forms.runtime;
        let layout = quote!(#runtime::__private::layout);
        let statements = quote!(#[allow(unused_imports)] use #layout::choices::*;);
        Self { forms, span, depth, layout, statements, locals: 0, fields_left: MAX_FIELDS, ancestors: Vec::new() }
    }

    /// An expression for the `Link` of `rust_type`, which is in the place of `cpp`.
    pub fn whole(&mut self, rust_type: &TokenStream, cpp: &Type) -> TokenStream {
        let probe = self.probe_of(rust_type);
        let link = self.part(&probe, cpp, quote!(Unseen));
        let mut enumerators = self.forms.enumerators_of(cpp);
        // Any other name, such as `max`, could be that of a trait's method.
        enumerators.retain(|(name, _)| name.starts_with(char::is_uppercase));
        if enumerators.is_empty() {
            return link;
        }
        // A path finds a variant before a trait's constant. It needs the type's name, which a field's type lacks.
        let (layout, mut namer) = (self.layout.clone(), Namer::new(&[]));
        let names = Vec::from_iter(enumerators.iter().map(|(name, _)| namer.name(name)));
        self.statements.extend(quote!(trait __Lacks { #(const #names: () = ();)* } impl<T> __Lacks for T {}));
        let variants = enumerators.iter().zip(names).map(|((text, value), name)| {
            quote!(#layout::Enumerator { name: #text, short_name: #text, value: #probe.value_of(<#rust_type>::#name, #value) })
        });
        let variants = self.bind(quote!([#(#variants),*]));
        let form = self.bind(quote!(#link.form().with_variants(&#variants)));
        quote!(#layout::Link::to(&#form))
    }

    /// Like [`whole`](Self::whole), for a value that is passed to or from a host function.
    ///
    /// Where a field in the padding would change its registers, a pattern makes rustc refuse a struct that has a further one.
    pub fn passed(&mut self, rust_type: &TokenStream, cpp: &Type) -> TokenStream {
        let names = self.names_of(self.forms.fields_of(cpp));
        if names.is_empty() || self.depth == Depth::NoFields || self.forms.vouched_for(cpp).is_some() {
            return self.whole(rust_type, cpp);
        }
        let (layout, link) = (self.layout.clone(), self.forms.link(cpp));
        let description = description(&layout, &quote!(#layout::Probe::<#rust_type>::NEW), &unexpected(&layout));
        let pattern = quote_spanned!(self.span=> __Whole::<#rust_type> { #(#names: _),* });
        self.statements.extend(quote! {
            const __HAS_NO_ROOM: bool = #layout::padding_decides(#link) && #description.is_undescribed();
            struct __Spare { #(#names: ()),* }
            type __Whole<T> = <#layout::If<__HAS_NO_ROOM> as #layout::Choose<T, __Spare>>::Chosen;
            let _: fn(&__Whole<#rust_type>) = |#pattern| ();
        });
        let probe = self.probe_of(rust_type);
        self.part(&probe, cpp, quote!(Padding))
    }

    fn probe_of(&mut self, rust_type: &TokenStream) -> Ident {
        let layout = &self.layout;
        self.bind(quote!(#layout::Probe::<#rust_type>::NEW))
    }

    fn new_local(&mut self) -> Ident {
        self.locals += 1;
        local(&format!("__part{}", self.locals))
    }

    fn bind(&mut self, value: TokenStream) -> Ident {
        let name = self.new_local();
        self.statements.extend(quote!(let #name = #value;));
        name
    }

    /// With the user's span, so that rustc reports a missing field there.
    fn names_of(&self, fields: &[Field]) -> Vec<Ident> {
        let mut names = field_names(fields);
        names.iter_mut().for_each(|name| name.set_span(self.span));
        names
    }

    /// `gaps` is what the Rust type has outside the C++ fields, if it is a struct.
    fn part(&mut self, probe: &Ident, cpp: &Type, gaps: TokenStream) -> TokenStream {
        let (layout, runtime) = (self.layout.clone(), self.forms.runtime);
        let ancestor = self.ancestors.iter().find(|(ty, _)| ty == cpp).map(|(_, probe)| probe.clone());
        // A type that is marked `#[unchecked]` is compared for what it is, as the one that is vouched for has to be once.
        let vouched = self.forms.vouched_for(cpp).filter(|_| self.depth != Depth::NoFields);
        if let Some(vouched) = vouched {
            self.compare_vouched(vouched, cpp);
        }
        let known = numeric_type(runtime, cpp).or(vouched.map(|vouched| quote!(#vouched)));
        let expected = match (&ancestor, known) {
            (Some(ancestor), _) => quote!(#ancestor),
            (None, Some(known)) => quote!(#layout::Probe::<#known>::NEW),
            (None, None) => unexpected(&layout),
        };
        let described = self.bind(description(&layout, &quote!(#probe), &expected));
        let cpp_link = self.forms.link(cpp);
        let fields = self.forms.fields_of(cpp);
        let looks_inside =
            self.depth != Depth::NoFields && ancestor.is_none() && (1..=self.fields_left).contains(&fields.len());
        let refinement = match cpp {
            Type::ConstPointer(inner) | Type::MutPointer(inner) | Type::Array(inner, _) if **inner != Type::Void => {
                let inner_probe = self.bind(quote!(#described.inner()));
                let inner = self.part(&inner_probe, inner, quote!(Unseen));
                quote!(.with_inner(#inner))
            }
            _ if looks_inside => {
                self.ancestors.push((cpp.clone(), probe.clone()));
                let fields = self.fields(&described, fields);
                self.ancestors.pop();
                quote!(.with_fields(&#fields, #layout::Gaps::#gaps))
            }
            _ => match self.greatest_enumerator(cpp).filter(|_| self.depth == Depth::Values) {
                Some(last) => quote!(.with_zero(#runtime::__private::ends_with(#probe, #last))),
                None => TokenStream::new(),
            },
        };
        let form = self.bind(quote!(#described.form(#cpp_link) #refinement));
        quote!(#layout::Link::to(&#form))
    }

    /// Compares all that can be seen of the Rust type that the crate has vouched is `cpp`.
    fn compare_vouched(&mut self, vouched: &syn::Type, cpp: &Type) {
        let (layout, cpp_link) = (self.layout.clone(), self.forms.link(cpp));
        let description = description(&layout, &quote!(#layout::Probe::<#vouched>::NEW), &unexpected(&layout));
        let subject = format!("the `rust_type_unchecked` of `{cpp}` stands for that C++ type");
        let (report, message) = (local("__report"), local("__message"));
        let failure = quote_spanned!(self.span=> ::core::panic!("{}", #message));
        self.statements.extend(quote! {
            let #report = #layout::Check {
                subject: #subject,
                note: "the build script gives it",
                rigor: #layout::Rigor::Exact,
                place: #layout::Place::Memory,
                accepts_doubt: true,
            }.run(#cpp_link, #description.link());
            if let ::core::option::Option::Some(#message) = #report.message() { #failure }
        });
    }

    /// Gives the variable that holds the `Field`s of the Rust type, as they are found by the C++ names.
    fn fields(&mut self, described: &Ident, fields: &[Field]) -> Ident {
        self.fields_left -= fields.len();
        let (layout, names) = (self.layout.clone(), self.names_of(fields));
        let (spare, value) = (local(&format!("__Spare{}", self.locals)), local("__value"));
        self.statements.extend(quote!(struct #spare { #(#names: #layout::Absent),* }));
        let owner = self.bind(quote!(#described.or::<#spare>()));
        let room = self.bind(quote!(#owner.room()));

        let mut found = Vec::new();
        for (field, rust_name) in fields.iter().zip(names) {
            let (probe, start) = (self.new_local(), self.new_local());
            self.statements.extend(
                quote!(let (#probe, #start) = #owner.field(&#room, |#value| unsafe { &raw const #value.#rust_name });),
            );
            let (name, link) = (&field.name, self.part(&probe, &field.ty, quote!(Unseen)));
            let offset = quote!(unsafe { (&raw const (*#start).#rust_name).byte_offset_from_unsigned(#start) });
            found.push(quote!(#layout::Field { name: #name, offset: #offset, link: #link }));
        }
        self.bind(quote!([#(#found),*]))
    }

    /// The value of the greatest enumerator, if `ty` is an enum that has one for zero.
    fn greatest_enumerator(&self, ty: &Type) -> Option<Literal> {
        let values = Vec::from_iter(self.forms.enumerators_of(ty).into_iter().map(|(_name, value)| value));
        values.iter().max().filter(|_| values.contains(&0)).map(|last| Literal::i128_unsuffixed(*last))
    }
}

/// An expression for what is known of the type that `probe` stands for.
pub fn description(layout: &TokenStream, probe: &TokenStream, expected: &TokenStream) -> TokenStream {
    let pair = local("__pair");
    quote!(#layout::Probe::describe(#probe, #expected, |#pair| (&&&&#pair).__describe()))
}

pub fn unexpected(layout: &TokenStream) -> TokenStream {
    quote!(#layout::Probe::<#layout::Unexpected>::NEW)
}

/// The Rust type for `ty`, if that is a number or an array of numbers.
fn numeric_type(runtime: &TokenStream, ty: &Type) -> Option<TokenStream> {
    match ty {
        Type::Scalar(scalar) => Some(names::full_scalar(runtime, *scalar)),
        Type::Array(element, len) => {
            let (element, len) = (numeric_type(runtime, element)?, Literal::u64_unsuffixed(*len));
            Some(quote!([#element; #len]))
        }
        _ => None,
    }
}
