//! Generates the safe `call` of a declaration that has a contract.

mod addresses;
mod expression;

pub use addresses::{TENSOR_MAP, objection};

use crate::family::Family;
use crate::names::local;
use crate::parameter::Parameter;
use crate::user_type;
use expression::{Checked, Names};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::meta::ParseNestedMeta;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Error, Expr, Result, Token, parenthesized};

pub struct Contract {
    /// That of the word `unsafe`.
    pub span: Span,
    extent: Extent,
    block: Option<Expr>,
    shared_bytes: Option<Expr>,
    cluster: Option<Expr>,
    is_cooperative: bool,
    conditions: Vec<Expr>,
}

enum Extent {
    Elements(Expr),
    Grid(Expr),
}

impl Contract {
    pub fn parse(option: &ParseNestedMeta<'_>) -> Result<Self> {
        let span = option.path.span();
        let (mut elements, mut grid, mut block, mut shared_bytes) = (None, None, None, None);
        let (mut cluster, mut is_cooperative, mut conditions) = (None, false, Vec::new());
        option.parse_nested_meta(|meta| {
            let size = match meta.path.to_token_stream().to_string().as_str() {
                "elements" => &mut elements,
                "grid" => &mut grid,
                "block" => &mut block,
                "shared_bytes" => &mut shared_bytes,
                "cluster" => &mut cluster,
                "cooperative" if meta.input.peek(Token![=]) => return Err(meta.error("`cooperative` takes no value")),
                "cooperative" => {
                    is_cooperative = true;
                    return Ok(());
                }
"requires" => {
                    let list;
                    parenthesized!(list in meta.input);
                    conditions.extend(Punctuated::<Expr, Token![,]>::parse_terminated(&list)?);
                    return Ok(());
                }
                _ => {
                    return Err(
                        meta.error("unknown part; use `elements`, `grid`, `block`, `shared_bytes`, `cluster`, `cooperative` or `requires`")
                    );
                }
            };
            match size.replace(meta.value()?.parse::<Expr>()?) {
                Some(_) => Err(Error::new_spanned(&meta.path, "this is given twice")),
                None => Ok(()),
            }
        })?;
        let extent = match (elements, grid) {
            (Some(elements), None) => Extent::Elements(elements),
            (None, Some(grid)) if block.is_some() => Extent::Grid(grid),
            _ => {
                return Err(Error::new(
                    span,
                    "a contract gives its geometry: either `elements`, or `grid` and `block`",
                ));
            }
        };
        Ok(Self { span, extent, block, shared_bytes, cluster, is_cooperative, conditions })
    }

    /// An item that makes the declaration count as unsafe code, at the user's own `unsafe`.
    pub fn vouching(&self, runtime: &TokenStream) -> TokenStream {
        let vouch = quote!(#runtime::__private::vouch());
        let block = quote_spanned!(self.span=> unsafe { #vouch });
        quote!(#[allow(clippy::undocumented_unsafe_blocks)] const _: () = #block;)
    }

    /// The method `call`.
    pub fn method(&self, runtime: &TokenStream, parameters: &[Parameter<'_>], family: &Family) -> Result<TokenStream> {
        let names = Names { runtime, parameters, family };
        let [function, stream, result, config, slots] = ["function", "stream", "result", "config", "slots"].map(local);
        let mut doc =
            "Checks the contract, and queues the kernel on `stream`. It launches nothing if a condition fails.\n"
                .to_owned();
        let mut checks = TokenStream::new();
        for condition in &self.conditions {
            let Checked { code, text, readings, addresses } = names.condition(condition)?;
            doc += &format!("\n- It requires `{text}`.");
            checks.extend(quote! {
                #addresses
let #result = #code;
                if #result != ::core::option::Option::Some(true) {
                    return ::core::result::Result::Err(#runtime::__private::unmet(#function, #text, #result, #readings));
                }
            });
        }
        let geometry = self.geometry(&names)?;
        let (declarations, slot_list): (Vec<_>, Vec<_>) = parameters.iter().map(|one| passed(runtime, one)).unzip();
        Ok(quote! {
                    #[doc = #doc]
                    #[inline]
                    #[track_caller]
        pub fn call(&self, #stream: &(impl #runtime::Stream + ?::core::marker::Sized), #(#declarations),*) -> #runtime::Result<()> {
                        let #function = self.handle.vouched_for()?;
                        #checks
                        let #config = #geometry;
                        let #slots = [#(#slot_list),*];
                        // SAFETY: the types are those of the compiled kernel, and the contract vouches for the values.
                        unsafe { #runtime::__private::call(#function, #stream, #config, #slots) }
                    }
                })
    }

    /// An expression for the `LaunchConfig`.
    fn geometry(&self, names: &Names<'_>) -> Result<TokenStream> {
        let runtime = names.runtime;
        let mut config = match &self.extent {
            Extent::Elements(elements) => {
                let elements = dimensions(names, "elements", elements)?;
                quote!(#runtime::LaunchConfig::elements(#elements))
            }
            Extent::Grid(grid) => {
                let grid = dimensions(names, "grid", grid)?;
                quote!(#runtime::LaunchConfig::new(#grid, 1))
            }
        };
        if let Some(block) = &self.block {
            let block = dimensions(names, "block", block)?;
            config.extend(quote!(.block(#block)));
        }
        if let Some(bytes) = &self.shared_bytes {
            let bytes = size(names, "shared_bytes", bytes)?;
            config.extend(quote!(.shared_bytes(#bytes)));
        }
        if let Some(cluster) = &self.cluster {
            let cluster = dimensions(names, "cluster", cluster)?;
            config.extend(quote!(.cluster(#cluster)));
        }
        if self.is_cooperative {
            config.extend(quote!(.cooperative(true)));
        }
        Ok(config)
    }
}

/// What `call` declares for a parameter, and the expression for its slot.
fn passed(runtime: &TokenStream, parameter: &Parameter<'_>) -> (TokenStream, TokenStream) {
    if user_type::as_pointer(user_type::ungrouped(parameter.ty)).is_none() {
        return parameter.for_launch(runtime);
    }
    let name = parameter.name;
    let ty = user_type::parameter_type(runtime, parameter.ty).tokens;
    (quote!(mut #name: impl #runtime::BufferArg<#ty>), quote!(#runtime::__private::buffer_slot::<#ty>(&mut #name)))
}

/// An expression for a `Dim3`, from one size or an array of them.
fn dimensions(names: &Names<'_>, what: &str, expression: &Expr) -> Result<TokenStream> {
    let runtime = names.runtime;
    let axes = match expression {
        Expr::Group(group) => return dimensions(names, what, &group.expr),
        Expr::Array(array) => Vec::from_iter(&array.elems),
        one => vec![one],
    };
    if !(1..=3).contains(&axes.len()) {
        return Err(Error::new_spanned(expression, format!("`{what}` has one, two or three dimensions")));
    }
    let mut sizes = axes.into_iter().map(|axis| size(names, what, axis)).collect::<Result<Vec<_>>>()?;
    sizes.resize(3, quote!(1));
    Ok(quote!(#runtime::Dim3::new(#(#sizes),*)))
}

fn size(names: &Names<'_>, what: &str, expression: &Expr) -> Result<TokenStream> {
    let runtime = names.runtime;
    let function = local("function");
    let Checked { code, text, readings, addresses } = names.number(expression)?;
    Ok(quote! {{
        #addresses
        #runtime::__private::size(#code).ok_or_else(|| #runtime::__private::no_size(#function, #what, #text, #readings))?
    }})
}
