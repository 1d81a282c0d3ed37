//! The macros of `cuda_rt`. Use them through that crate.
//!
//! A build script compiles CUDA code into a *bundle*: a fatbin, and a manifest that describes the kernels, variables
//! and types in it. The macros read that manifest and generate a *handle*, which is a Rust type, for each kernel or
//! variable. They run no tool and decompress nothing.
//!
//! The module `include` expands `include_fatbin!`, and `declare` expands `#[cuda_kernel]`. `library` expands the two macros
//! for a *library* of host functions. Throughout the crate, `runtime` is the path by which generated code names `cuda_rt`.

mod bundle;
mod check;
mod contract;
mod declare;
mod family;
mod handle;
mod include;
mod library;
mod names;
mod parameter;
mod record;
mod scope;
mod user_type;
mod values;

use proc_macro::TokenStream;

/// Called by `cuda_rt::include_fatbin!`, which passes its own path first.
#[doc(hidden)]
#[proc_macro]
pub fn include_fatbin(input: TokenStream) -> TokenStream {
    let expansion = syn::parse(input).and_then(include::expand);
    expansion.unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Declares a kernel, or a family of them, with your own name, docs and types. The declaration is checked against the compiled code.
///
/// It goes on a function without a body, such as `pub fn reduce(src: &[f32], dst: &mut [f32], params: Params);`, and
/// gives a type of that name with `get` and `launch`.
///
/// | Option | Meaning |
/// |---|---|
/// | `bundle = "math"` | the bundle that has the kernel |
/// | `name = "ops::reduce<float, 256>"` | the kernel, if the function has another name |
/// | `each(T = [f32, f64], head = [64, 128])` | makes it a family, whose `name` has a placeholder like `{T}` for each key |
/// | `except(T = [f64], head = [128])` | leaves members out of the family |
/// | `unsafe(elements = n, requires(x.len() >= n))` | a contract, which gives a safe `call` |
/// | `library = "ops"` | the library that has the host functions, in the place of `bundle` |
/// | `check_fields` | compares your structs with the C++ ones field by field, and not only by size and alignment |
/// | `crate = path` | the path of `cuda_rt`, if the dependency is renamed |
///
/// Write `const T*` as `&[T]`, `&T`, `*const T` or `ConstPtr<T>`, and `T*` as the `mut` form of one of them.
/// `docs/families.md` and `docs/safe-calls.md` in the repository have the rules of families and contracts.
#[proc_macro_attribute]
pub fn cuda_kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    let expansion = declare::expand(options.into(), item.into());
    expansion.unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Called by `cuda_rt::include_library!`, which passes its own path first.
#[doc(hidden)]
#[proc_macro]
pub fn include_library(input: TokenStream) -> TokenStream {
    let expansion = syn::parse(input).and_then(library::include::expand);
    expansion.unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Checks a hand-written `extern "C"` block against a library that the build script compiled. The block stays as it is.
///
/// A function that the library lacks is an error, and so is any difference in how a function is called: the number of
/// parameters, a size, an integer for a float, the layout of a struct, or the result.
///
/// | Option | Meaning |
/// |---|---|
/// | `"ops"` | the library that has the functions |
/// | `strict` | also refuses a difference of sign, constness or pointee, and compares structs by their fields' names |
/// | `crate = path` | the path of `cuda_rt`, if the dependency is renamed |
#[proc_macro_attribute]
pub fn cuda_library(options: TokenStream, item: TokenStream) -> TokenStream {
    let checks = library::declare::checks(options.into(), item.clone().into());
    // A loose block differs from what `include_library!` declares, in ways that the checks have found harmless.
    let allowance = quote::quote!(#[allow(clashing_extern_declarations)]).into();
    // The block is kept whatever is wrong, so that its uses add no further errors.
    TokenStream::from_iter([allowance, item, checks.unwrap_or_else(syn::Error::into_compile_error).into()])
}
