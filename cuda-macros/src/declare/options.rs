//! Reads what is between the parentheses of `#[cuda_kernel(...)]`.

use crate::contract::Contract;
use crate::family::{Axis, parse_axes};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::parse::Parser;
use syn::{Error, LitStr, Result};

pub struct Options {
    pub product: Product,
    /// The C++ name, if it is not the function's. In a family it has placeholders.
    pub name: Option<LitStr>,
    pub runtime: TokenStream,
    pub each: Vec<Axis>,
    pub exceptions: Vec<Vec<Axis>>,
    pub contract: Option<Contract>,
}

/// What has the code, by its name.
pub enum Product {
    Bundle(LitStr),
    Library(LitStr),
}

impl Options {
    pub fn parse(tokens: TokenStream) -> Result<Self> {
        let mut products = Vec::new();
        let mut name = None;
        let mut runtime = quote!(::cuda_rt);

        let mut each = Vec::new();
        let mut exceptions = Vec::new();
        let mut contract = None;
        let parser = syn::meta::parser(|meta| {
            let option = meta.path.to_token_stream().to_string();
            match option.as_str() {
                "bundle" => products.push(Product::Bundle(meta.value()?.parse()?)),
                "library" => products.push(Product::Library(meta.value()?.parse()?)),
                "name" => name = Some(meta.value()?.parse()?),
                "crate" => runtime = meta.value()?.parse::<syn::Path>()?.into_token_stream(),
                // It names the default.
                "check_fields" => {}
                "each" => each.extend(parse_axes(meta.input)?),
                "except" => exceptions.push(parse_axes(meta.input)?),
                "unsafe" if contract.is_some() => {
                    return Err(meta.error("a declaration has one contract; join the two"));
                }
                "unsafe" => contract = Some(Contract::parse(&meta)?),
                _ => {
                    let known = "`bundle`, `library`, `name`, `each`, `except`, `unsafe` or `crate`";
                    return Err(meta.error(format!("unknown option; use {known}")));
                }
            }
            Ok(())
        });
        parser.parse2(tokens)?;

        let Some(product) = products.pop() else {
            return Err(Error::new(Span::call_site(), "say which bundle has the kernel: `bundle = \"...\"`"));
        };
        Ok(Self { product, name, runtime, each, exceptions, contract })
    }
}
