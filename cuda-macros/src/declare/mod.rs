//! Expands `#[cuda_kernel]`, with which a user declares a kernel, or a family of kernels or host functions, by hand.

mod checks;
mod declaration;
mod host_functions;
mod kernels;
mod options;
mod selection;

use declaration::Declaration;
use options::{Options, Product};
use proc_macro2::TokenStream;
use syn::{Error, ForeignItemFn, Result};

pub fn expand(options: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let options = Options::parse(options)?;
    let mut item: ForeignItemFn = syn::parse2(item)
        .map_err(|error| Error::new(error.span(), "expected a function without a body, like `fn k(x: &[f32]);`"))?;
    let is_unchecked = crate::check::take_unchecked(&mut item.attrs);
    let declaration = Declaration::new(&options, &item, is_unchecked)?;
    match &options.product {
        Product::Bundle(name) => kernels::expand(&declaration, name),
        Product::Library(name) => host_functions::expand(&declaration, name),
    }
}
