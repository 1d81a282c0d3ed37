//! Generates the type of a family's handles, the table of its members, and the functions that choose one.

use super::declaration::Declaration;
use crate::family::{Family, KeyType, Kind, Value};
use crate::names::{Namer, local};
use cuda_image::__private::list;
use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};
use syn::ext::IdentExt;

pub struct Flavour {
    /// What follows the user's own documentation.
    pub doc: String,
    /// The type of the field `handle`.
    pub handle_type: TokenStream,
    /// The type that says where a member's code is, and an expression of it for each member.
    pub target_type: TokenStream,
    pub targets: Vec<TokenStream>,
    /// The parameter that comes before the keys, as it is declared and as it is passed on. Each ends with a comma.
    pub place_declaration: TokenStream,
    pub place_argument: TokenStream,
    /// An expression that makes the field `handle` of that parameter and of `member`.
    pub new_handle: TokenStream,
    pub methods: TokenStream,
    /// Items that the others may name.
    pub items: TokenStream,
}

/// The distinct lists of values that the members have for some of the keys.
struct Combinations<'a> {
    rows: Vec<&'a [Value]>,
    /// The position of each member's among them.
    of_member: Vec<usize>,
}

impl<'a> Combinations<'a> {
    fn new(family: &'a Family, keys: std::ops::Range<usize>) -> Self {
        let mut combinations = Self { rows: Vec::new(), of_member: Vec::new() };
        let mut positions = std::collections::HashMap::new();
        for member in &family.members {
            let row = &member.values[keys.clone()];
            let position = *positions.entry(labels(row)).or_insert_with(|| {
                combinations.rows.push(row);
                combinations.rows.len() - 1
            });
            combinations.of_member.push(position);
        }
        combinations
    }
}

fn labels(row: &[Value]) -> String {
    list(row.iter().map(Value::label))
}

/// One item as it is, and several in parentheses.
fn as_tuple(items: String, count: usize) -> String {
    if count == 1 { items } else { format!("({items})") }
}

pub fn handle(declaration: &Declaration<'_>, flavour: &Flavour) -> TokenStream {
    let Declaration { options, item, family, .. } = declaration;
    let Flavour { doc, handle_type, methods, items, .. } = flavour;
    let runtime = &options.runtime;
    let (attributes, visibility, name) = (&item.attrs, &item.vis, &item.sig.ident);
    let allowances = attributes.iter().filter(|attribute| attribute.path().is_ident("allow"));
    let generics = &item.sig.generics;
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
    let type_parameters = generics.type_params().map(|parameter| &parameter.ident);

    let instances = Combinations::new(family, 0..family.generic_count());
    let choices = Combinations::new(family, family.generic_count()..family.keys.len());
    let instance_type = |row: &&[Value]| {
        let arguments = row.iter().map(Value::tokens);
        quote!(#name<#(#arguments),*>)
    };
    let instance_types: Vec<_> = instances.rows.iter().map(instance_type).collect();
    let instance_indices = 0..instance_types.len();
    let table = table(declaration, flavour, &instances, &choices);
    let constructors = constructors(declaration, flavour, &instance_types, &choices);
    quote! {
        #(#attributes)*
        #[doc = #doc]
        #[allow(dead_code, non_camel_case_types)]
        #visibility struct #name #generics #where_clause {
            handle: #handle_type,
            generics: ::core::marker::PhantomData<fn() -> (#(#type_parameters,)*)>,
        }

        #(#allowances)*
        #[allow(dead_code, deprecated, non_snake_case, unused_mut, unused_parens, clippy::all, clippy::pedantic)]
        const _: () = {
            #items
            #table
            #(unsafe impl #runtime::InFamily for #instance_types {
                const __INSTANCE: ::core::primitive::usize = #instance_indices;
            })*

            impl #impl_generics #name #type_generics #where_clause {
                #constructors
                #methods
            }

            impl #impl_generics ::core::clone::Clone for #name #type_generics #where_clause {
                #[inline]
                fn clone(&self) -> Self {
                    Self { handle: ::core::clone::Clone::clone(&self.handle), generics: ::core::marker::PhantomData }
                }
            }

            impl #impl_generics ::core::fmt::Debug for #name #type_generics #where_clause {
                fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                    ::core::fmt::Debug::fmt(&self.handle, f)
                }
            }
        };
    }
}

/// The static `__FAMILY`.
fn table(
    Declaration { options, item, family, .. }: &Declaration<'_>,
    Flavour { target_type, targets, .. }: &Flavour,
    instances: &Combinations<'_>,
    choices: &Combinations<'_>,
) -> TokenStream {
    let runtime = &options.runtime;
    let mut members = vec![vec![quote!(::core::option::Option::None); choices.rows.len()]; instances.rows.len()];
    for (index, target) in targets.iter().enumerate() {
        let row = choices.rows[choices.of_member[index]];
        let label = as_tuple(labels(row), row.len());
        let keys = row.iter().map(|value| match value.kind {
            Kind::Integer(number) => Literal::i128_unsuffixed(number),
            Kind::Bool(flag) => Literal::i128_unsuffixed(flag.into()),
            Kind::Type(_) | Kind::Text(_) => Literal::i128_unsuffixed(0),
        });
        members[instances.of_member[index]][choices.of_member[index]] = quote! {
            ::core::option::Option::Some(#runtime::__private::Member { label: #label, keys: &[#(#keys),*], target: #target })
        };
    }
    let instances = instances.rows.iter().zip(members).map(|(row, members)| {
        let arguments = if row.is_empty() { String::new() } else { format!("<{}>", labels(row)) };
        quote!(#runtime::__private::Instance { arguments: #arguments, members: &[#(#members),*] })
    });
    let name = item.sig.ident.to_string();
    let keys = as_tuple(list(family.run_time_keys().map(|(key, _)| key)), family.run_time_keys().count());
    quote! {
        static __FAMILY: #runtime::__private::Family<#target_type> =
            #runtime::__private::Family { name: #name, keys: #keys, instances: &[#(#instances),*] };
    }
}

/// `get` or `select`, its twin that asks for the generic arguments at run time, and what both call.
fn constructors(
    Declaration { options, family, .. }: &Declaration<'_>,
    Flavour { place_declaration, place_argument, new_handle, .. }: &Flavour,
    instance_types: &[TokenStream],
    choices: &Combinations<'_>,
) -> TokenStream {
    let runtime = &options.runtime;
    let [instance, position, member] = ["instance", "position", "member"].map(local);
    // A key in capitals may be a constant too, which a parameter cannot hide.
    let mut namer = Namer::new(&[]);
    let keys: Vec<_> =
        family.run_time_keys().map(|(key, _)| namer.name(&key.unraw().to_string().to_lowercase())).collect();
    let key_types = family.run_time_keys().map(|(_, ty)| match ty {
        KeyType::Usize => quote!(::core::primitive::usize),
        KeyType::I64 => quote!(::core::primitive::i64),
        KeyType::Bool => quote!(::core::primitive::bool),
        KeyType::Str => quote!(&::core::primitive::str),
    });
    let parameters = quote!(#place_declaration #(#keys: #key_types),*);
    let arguments = quote!(#place_argument #(#keys),*);
    let patterns = choices.rows.iter().map(|row| {
        let values = row.iter().map(Value::tokens);
        quote!((#(#values,)*))
    });
    let positions = 0..choices.rows.len();

    let (checked, doc) = match keys.is_empty() {
        true => (format_ident!("get"), "The handle. The first one in a context loads the code."),
        false => (format_ident!("select"), "The handle of the member with these keys. It fails if there is none."),
    };
    let asking = format_ident!("try_{checked}");
    let asking_doc =
        format!("Like `{checked}`, where the generic arguments may be outside the family. That is then an error.");
    let asking = (family.generic_count() > 0).then(|| {
        quote! {
            #[doc = #asking_doc]
            #[inline]
            pub fn #asking(#parameters) -> #runtime::Result<Self> where Self: 'static {
                let #instance = __FAMILY.instance_of::<Self>(&[#(::core::any::TypeId::of::<#instance_types>()),*])?;
                unsafe { Self::__of_instance(#instance, #arguments) }
            }
        }
    });
    quote! {
        #[doc = #doc]
        #[inline]
        pub fn #checked(#parameters) -> #runtime::Result<Self> where Self: #runtime::InFamily {
            unsafe { Self::__of_instance(<Self as #runtime::InFamily>::__INSTANCE, #arguments) }
        }

        #asking

        /// The instance must be the one that `Self` stands for.
        #[inline]
        unsafe fn __of_instance(#instance: ::core::primitive::usize, #parameters) -> #runtime::Result<Self> {
            #[allow(unreachable_patterns)]
            let #position = match (#(#keys,)*) {
                #(#patterns => ::core::option::Option::Some(#positions),)*
                _ => ::core::option::Option::None,
            };
            let #member = __FAMILY.member(#instance, #position, &[#(&#keys),*])?;
            ::core::result::Result::Ok(Self { handle: #new_handle?, generics: ::core::marker::PhantomData })
        }
    }
}
