//! Describes C++ types for the checks.

use crate::mapping::Mapping;
use crate::names;
use cuda_image::__private::content_id;
use cuda_image::__private::manifest::{Body, Field, HostType, Prototype, TypeDef};
use cuda_image::Type;
use proc_macro2::{Literal, TokenStream};
use quote::quote;
use std::collections::HashMap;

/// The table, as it grows.
pub struct Forms<'a> {
    pub runtime: &'a TokenStream,
    /// The structs, unions and enums, by C++ name.
    definitions: HashMap<&'a str, &'a TypeDef>,
    mapping: &'a Mapping,
    /// Tells these types from those of the same names in any other product.
    owner: String,
    entries: Vec<HostType>,
    indices: HashMap<Type, usize>,
}

/// The type as messages show it.
pub fn spell(ty: &HostType) -> String {
    match ty {
        HostType::Value(ty) => ty.to_string(),
        HostType::Stream => "cudaStream_t".to_owned(),
        HostType::Status => "cudaError_t".to_owned(),
        HostType::Callback(prototype) => {
            let rest = prototype.is_variadic.then(|| "...".to_owned());
            let params = Vec::from_iter(prototype.params.iter().map(|param| spell(&param.ty)).chain(rest)).join(", ");
            match &prototype.returns {
                HostType::Value(Type::Void) => format!("extern \"C\" fn({params})"),
                returns => format!("extern \"C\" fn({params}) -> {}", spell(returns)),
            }
        }
    }
}

/// The length of a start such as `DTYPE_` or `k` that all the enumerators have.
fn shared_start(enumerators: &[(&str, i128)]) -> usize {
    let Some((first, _)) = enumerators.first() else { return 0 };
    let ends = first.match_indices('_').map(|(at, _)| at + 1).chain(first.starts_with('k').then_some(1));
    ends.filter(|&end| enumerators.iter().all(|(name, _)| name.starts_with(&first[..end]))).max().unwrap_or(0)
}

impl<'a> Forms<'a> {
    /// `product` is the name of the bundle or the library that has `types`.
    pub fn new(runtime: &'a TokenStream, product: &str, types: &'a [TypeDef], mapping: &'a Mapping) -> Self {
        let definitions = types.iter().map(|definition| (definition.name.as_str(), definition)).collect();
        let [package, version] =
            ["CARGO_PKG_NAME", "CARGO_PKG_VERSION"].map(|name| std::env::var(name).unwrap_or_default());
        Self {
            runtime,
            definitions,
            mapping,
            owner: format!("{package} {version} {product}"),
            entries: Vec::new(),
            indices: HashMap::new(),
        }
    }

    /// The Rust type that the crate has vouched is `ty`.
    pub fn vouched_for(&self, ty: &Type) -> Option<&'a syn::Type> {
        let Type::Named { name, .. } = ty else { return None };
        let mapped = self.mapping.type_for(self.definitions.get(name.as_str())?)?;
        mapped.is_unchecked.then_some(&mapped.rust)
    }

    /// What is inside `ty`, if it is a struct, a union or an enum.
    pub fn body_of(&self, ty: &Type) -> Option<&'a Body> {
        let Type::Named { name, .. } = ty else { return None };
        Some(&self.definitions.get(name.as_str())?.body)
    }

    /// The fields of `ty`. It has none unless it is a struct.
    pub fn fields_of(&self, ty: &Type) -> &'a [Field] {
        match self.body_of(ty) {
            Some(Body::Record { fields, .. }) => fields,
            _ => &[],
        }
    }

    /// The name and the value of each enumerator of `ty`. It has none unless it is an enum.
    pub fn enumerators_of(&self, ty: &Type) -> Vec<(&'a str, i128)> {
        let Some(Body::Enum { values, .. }) = self.body_of(ty) else { return Vec::new() };
        values.iter().filter_map(|(name, value)| Some((name.as_str(), value.parse().ok()?))).collect()
    }

    /// An expression for the `Link` to `ty`, which needs the table in scope.
    pub fn link(&mut self, ty: &Type) -> TokenStream {
        let runtime = self.runtime;
        let described = match ty {
            Type::Void => quote!(#runtime::Void),
            Type::Scalar(scalar) => names::full_scalar(runtime, *scalar),
            _ => {
                let index = *self.indices.entry(ty.clone()).or_insert(self.entries.len());
                if index == self.entries.len() {
                    self.entries.push(HostType::Value(ty.clone()));
                }
                return self.link_at(index);
            }
        };
        quote!(<#described as #runtime::Layout>::__LINK)
    }

    /// Like [`link`](Self::link).
    pub fn host_link(&mut self, ty: &HostType) -> TokenStream {
        if let HostType::Value(ty) = ty {
            return self.link(ty);
        }
        self.entries.push(ty.clone());
        self.link_at(self.entries.len() - 1)
    }

    fn link_at(&self, index: usize) -> TokenStream {
        let runtime = self.runtime;
        quote!(#runtime::__private::layout::Link::to(&__FORMS[#index]))
    }

    /// The item that the links lead into.
    pub fn into_table(mut self) -> TokenStream {
        let mut forms = Vec::new();
        // Each form adds those of its parts.
        while let Some(ty) = self.entries.get(forms.len()).cloned() {
            forms.push(self.form(&ty));
        }
        let (runtime, count) = (self.runtime, forms.len());
        if count == 0 {
            return TokenStream::new();
        }
        quote! {
            #[allow(dead_code)]
            static __FORMS: [#runtime::__private::layout::Form<'static>; #count] = {
                #[allow(unused_imports)]
                use #runtime::__private::layout::{Enumerator, Field, Form, Gaps, Invalid, Kind, Record};
                [#(#forms),*]
            };
        }
    }

    fn form(&mut self, ty: &HostType) -> TokenStream {
        let address = Type::Void.pointer(false);
        let (laid_out_as, kind) = match ty {
            HostType::Value(ty) => (ty.clone(), self.kind(ty)),
            HostType::Stream => (address.clone(), self.kind(&address)),
            HostType::Status => (Type::Scalar(cuda_image::Scalar::U32), quote!(Kind::Enum(&[]))),
            HostType::Callback(prototype) => (address, self.callback(prototype)),
        };
        let name = spell(ty);
        let [size, align] = [laid_out_as.size(), laid_out_as.align()].map(Literal::u64_unsuffixed);
        quote!(Form { name: #name, size: #size, align: #align, invalid: Invalid::Nothing, kind: #kind })
    }

    fn kind(&mut self, ty: &Type) -> TokenStream {
        match (ty, self.body_of(ty)) {
            (Type::ConstPointer(pointee) | Type::MutPointer(pointee), _) => {
                let (is_mutable, pointee) = (matches!(ty, Type::MutPointer(_)), self.link(pointee));
                quote!(Kind::Pointer { is_mutable: #is_mutable, pointee: #pointee })
            }
            (Type::Array(element, _), _) => {
                let element = self.link(element);
                quote!(Kind::Array(#element))
            }
            (_, Some(Body::Enum { .. })) => {
                let enumerators = self.enumerators_of(ty);
                let shared = shared_start(&enumerators);
                let enumerators = enumerators.iter().map(|(name, value)| {
                    let short_name = &name[shared..];
                    quote!(Enumerator { name: #name, short_name: #short_name, value: #value })
                });
                quote!(Kind::Enum(&[#(#enumerators),*]))
            }
            (_, Some(Body::Record { fields, partial })) => {
                let identity = content_id(format!("{} {ty}", self.owner).as_bytes());
                let gaps = if *partial { quote!(Data) } else { quote!(Padding) };
                let fields = fields.iter().map(|Field { name, offset, ty }| {
                    let (offset, link) = (Literal::u64_unsuffixed(*offset), self.link(ty));
                    quote!(Field { name: #name, offset: #offset, link: #link })
                });
                quote!(Kind::Record(Record {
                    identity: ::core::option::Option::Some(#identity),
                    fields: &[#(#fields),*],
                    gaps: Gaps::#gaps,
                    is_transparent: false,
                }))
            }
            _ => quote!(Kind::Unknown),
        }
    }

    fn callback(&mut self, Prototype { params, is_variadic, returns }: &Prototype) -> TokenStream {
        let result = self.host_link(returns);
        let params = params.iter().map(|param| self.host_link(&param.ty));
        quote!(Kind::Callback { params: &[#(#params),*], is_variadic: #is_variadic, result: #result })
    }
}
