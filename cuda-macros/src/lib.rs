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
mod files;
mod gpu_test;
mod handle;
mod include;
mod library;
mod mapping;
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
/// | `each(T, head)` | the same, with the values that the compiled code has |
/// | `except(T = [f64], head = [128])` | leaves members out of the family |
/// | `unsafe(elements = n, requires(x.len() >= n))` | a contract, which gives a safe `call` |
/// | `library = "ops"` | the library that has the host functions, in the place of `bundle` |
/// | `crate = path` | the path of `cuda_rt`, if the dependency is renamed |
///
/// Write `const T*` as `&[T]`, `&T`, `*const T` or `ConstPtr<T>`, and `T*` as the `mut` form of one of them.
/// Write a `CUtensorMap` as `TensorMap<&[T], RANK>`, or with `&mut`.
/// Structs are compared field by field, and a parameter may not have the name of another in C++. What cannot be compared is an
/// error unless the parameter or the function is marked `#[unchecked]`.
/// `docs/families.md` and `docs/safe-calls.md` in the repository have the rules of families and contracts.
#[proc_macro_attribute]
pub fn cuda_kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    let expansion = declare::expand(options.into(), item.into());
    expansion.unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Makes a test of a function that takes an `Arc<CudaStream>`, an `Arc<CudaContext>` or a `RawStream` of the first GPU.
///
/// It may take a reference to one, or nothing, and may return a `Result`. It runs in a process of its own, so a kernel's fault fails
/// no other test. With no GPU it fails, unless `CUDA_TEST_NO_GPU` is set, and then it says that it was skipped.
/// `crate = path` gives the path of `cuda_rt`, if the dependency is renamed.
#[proc_macro_attribute]
pub fn gpu_test(options: TokenStream, item: TokenStream) -> TokenStream {
    gpu_test::expand(options.into(), item.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Called by `cuda_rt::include_library!`, which passes its own path first.
#[doc(hidden)]
#[proc_macro]
pub fn include_library(input: TokenStream) -> TokenStream {
    let expansion = syn::parse(input).and_then(library::include::expand);
    expansion.unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Checks a hand-written `extern "C"` block against a library that the build script compiled.
///
/// A function that the library lacks is an error, and so is any difference in how a function is called: the number or the order
/// of the parameters, a size, an integer for a float, the layout of a struct or a pointee, a callback, or the result. What cannot
/// be compared is an error unless the parameter, the item or the block is marked `#[unchecked]`.
///
/// | Option | Meaning |
/// |---|---|
/// | `"ops"` | the library that has the functions |
/// | `strict` | also refuses a difference of sign or constness, an integer for a pointer, and `c_void` or bytes for another pointee |
/// | `crate = path` | the path of `cuda_rt`, if the dependency is renamed |
#[proc_macro_attribute]
pub fn cuda_library(options: TokenStream, item: TokenStream) -> TokenStream {
    library::declare::expand(options.into(), item.into()).into()
}

/// Lets the checks see a type's fields, so that it can stand for a C++ type whose fields have other names.
///
/// It goes on a struct, a union, or an enum whose variants hold no data. A field that is marked `#[unchecked]` may stand for
/// whatever C++ has in its bytes. `#[layout(crate = path)]` gives the path of `cuda_rt`, if the dependency is renamed.
#[proc_macro_derive(Layout, attributes(layout, unchecked))]
pub fn derive_layout(item: TokenStream) -> TokenStream {
    syn::parse(item).and_then(check::derive::expand).unwrap_or_else(syn::Error::into_compile_error).into()
}
