//! Expands a declaration of a library's host functions: checks each member, and generates the handle.

use super::checks::{Checks, Compiled, Subject, Written};
use super::declaration::Declaration;
use super::selection::{self, Flavour};
use crate::check::Forms;
use crate::family::Member;
use crate::handle::{Accepts, ParameterType};
use crate::library::{Call, Found, SAFETY, callee, device_modules, find, owner, the_calls_stream};
use crate::mapping::Status;
use crate::names::local;
use crate::user_type;
use cuda_image::__private::manifest::{HostFunction, HostSymbol, HostType, Library, LibraryState};
use cuda_image::__private::{canonical_name, did_you_mean};
use cuda_image::Type;
use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, LitStr, Result, ReturnType};

/// What a declaration leaves out, and its members must therefore have in common.
#[derive(Clone, Copy, PartialEq, Default)]
struct Implied {
    /// The position of the `cudaStream_t`.
    stream: Option<usize>,
    returns_status: bool,
}

impl Implied {
    fn of(function: &HostFunction) -> Self {
        let prototype = &function.prototype;
        let stream = prototype.params.iter().position(|param| param.ty == HostType::Stream);
        Self { stream, returns_status: prototype.returns == HostType::Status }
    }
}

pub fn expand(declaration: &Declaration<'_>, library_name: &LitStr) -> Result<TokenStream> {
    let runtime = &declaration.options.runtime;
    let private = quote!(#runtime::__private);
    if let Some(contract) = &declaration.options.contract {
        return Err(Error::new(
            contract.span,
            "only a kernel can have a contract; wrap the host function in one of your own",
        ));
    }
    let Found { library, mapping, dependencies: mut items } = find(library_name)?;
    if library.state == LibraryState::Undescribed {
        let message =
            "the library's types are unknown, because MSVC's debug information is not read; use an `extern` block";
        return Err(Error::new(library_name.span(), message));
    }
    items.extend(device_modules(runtime, &library));

    let mut checks = Checks::new(declaration, Forms::new(runtime, &owner(&library), &library.types, &mapping));
    let members = &declaration.family.members;
    let found = match library.state {
        LibraryState::Absent => vec![None; members.len()],
        _ => declaration
            .find_members(|error| checks.report(Subject::Members, error), |name| find_function(&library, name)),
    };
    let first = found.iter().flatten().next().copied();
    for (member, function) in members.iter().zip(&found) {
        if let (Some(function), Some(first)) = (function, first) {
            check(declaration, member, function, &mut checks);
            let [status, first_status] = [function, first].map(|one| mapping.status_of(one).map(|status| &status.cpp));
            if Implied::of(function) != Implied::of(first) || status != first_status {
                let [one, other] = [first, function].map(|function| &function.signature);
                let message = format!("`{one}` and `{other}` differ in their stream or status; declare them apart");
                checks.report(Subject::Signature, Error::new(declaration.item.sig.ident.span(), message));
            }
        }
    }

    let member = local("member");
    let flavour = Flavour {
        doc: format!("\nIt stands for these host functions:\n{}", declaration.describe_members()),
        handle_type: quote!(#private::HostHandle<Self>),
        target_type: quote!(#private::HostTarget),
        targets: found.iter().map(|function| target(runtime, *function)).collect(),
        place_declaration: TokenStream::new(),
        place_argument: TokenStream::new(),
        new_handle: quote!(unsafe { #private::HostHandle::new(#member) }),
        methods: launch(
            declaration,
            first.map(Implied::of).unwrap_or_default(),
            first.and_then(|first| mapping.status_of(first)),
        ),
        items,
    };
    Ok(TokenStream::from_iter([selection::handle(declaration, &flavour), checks.into_items()]))
}

/// The function with this binding, C name, or C++ name as `instantiate` was given it.
fn find_function<'a>(library: &'a Library, name: &str) -> std::result::Result<&'a HostFunction, String> {
    let functions = &library.functions;
    if let Some(function) = functions.iter().find(|function| function.name == name) {
        return Ok(function);
    }
    let wanted = canonical_name(name);
    let mut alike: Vec<_> = functions.iter().filter(|function| canonical_name(&function.cpp_name) == wanted).collect();
    if alike.iter().any(|function| function.cpp_name == name) {
        alike.retain(|function| function.cpp_name == name);
    }
    let owner = &library.name;
    match alike[..] {
        [only] => Ok(only),
        [] => {
            let hint = did_you_mean(name, functions.iter().map(|function| function.cpp_name.as_str()));
            Err(format!("the library `{owner}` has no function `{name}`{hint}"))
        }
        _ => Err(format!("the library `{owner}` has several functions called `{name}`; use the name of a binding")),
    }
}

fn check(declaration: &Declaration<'_>, member: &Member, function: &HostFunction, checks: &mut Checks<'_>) {
    let signature = &declaration.item.sig;
    let HostFunction { name, prototype, .. } = function;
    let note = format!("the function is `{}`, and a `cudaStream_t` or `cudaError_t` is left out", function.signature);
    let compiled = Compiled { name, note };
    let error = |message: &str| Error::new(signature.ident.span(), format!("`{name}` {message}\n{}", compiled.note));

    let mut params = Vec::new();
    for param in &prototype.params {
        if let HostType::Value(ty) = &param.ty {
            params.push((param.name.as_str(), ty));
        }
    }
    let streams = usize::from(Implied::of(function).stream.is_some());
    let has_plain_result = matches!(prototype.returns, HostType::Value(_) | HostType::Status);
    if prototype.is_variadic || params.len() + streams != prototype.params.len() || !has_plain_result {
        let message = "has a callback, `...` or a second stream, which a declaration cannot have; use its own binding";
        return checks.report(Subject::Signature, error(message));
    }
    checks.parameters(member, &compiled, &params);

    let result = match (&signature.output, &prototype.returns) {
        (ReturnType::Default, HostType::Status | HostType::Value(Type::Void)) => Ok(()),
        (ReturnType::Type(..), HostType::Status | HostType::Value(Type::Void)) => {
            Err(error("gives no value; remove the return type"))
        }
        (ReturnType::Type(_, written), HostType::Value(expected)) => {
            checks.one(member, &compiled, &Written { what: "the result", ty: written, is_unchecked: false }, expected)
        }
        _ => Err(error("returns a value; declare its type")),
    };
    if let Err(error) = result {
        checks.report(Subject::Result, error);
    }
}

/// An expression of the type `HostTarget`.
fn target(runtime: &TokenStream, function: Option<&HostFunction>) -> TokenStream {
    let private = quote!(#runtime::__private);
    let Some(function) = function else {
        let absent = quote!(#private::left_out("a function", "a library that is only documented", "none"));
        return quote!((|| ::core::result::Result::Err(#absent)) as #private::HostTarget);
    };
    let declaration = match &function.symbol {
        HostSymbol::Function(symbol) => quote!(#[link_name = #symbol] fn __function();),
        HostSymbol::Pointer(symbol) => quote!(#[link_name = #symbol] safe static __function: unsafe extern "C" fn();),
    };
    let callee = callee(runtime, function, &quote!(__function));
    quote! {
        (|| {
            #[allow(clashing_extern_declarations, non_upper_case_globals)]
            unsafe extern "C" { #declaration }
            #callee
        }) as #private::HostTarget
    }
}

fn launch(
    Declaration { options, item, parameters, .. }: &Declaration<'_>,
    implied: Implied,
    status: Option<&Status>,
) -> TokenStream {
    let runtime = &options.runtime;
    let stream = local("stream");
    let mut declarations = Vec::new();
    let mut slots = Vec::new();
    for parameter in parameters {
        let name = parameter.name;
        let ParameterType { tokens: ty, accepts } = user_type::parameter_type(runtime, parameter.ty);
        let may_be_stream = user_type::is_named(user_type::ungrouped(parameter.ty), &["i64", "u64", "isize", "usize"]);
        declarations.push(match accepts {
            Accepts::OnlyItself if !may_be_stream => quote!(mut #name: #ty),
            _ => quote!(mut #name: impl #runtime::HostArg<#ty>),
        });
        slots.push(quote!(#runtime::HostArg::<#ty>::__host_slot(&mut #name)));
    }
    if let Some(position) = implied.stream {
        slots.insert(position.min(slots.len()), the_calls_stream(runtime, &stream));
    }
    let returned = match &item.sig.output {
        ReturnType::Default => quote!(()),
        ReturnType::Type(_, ty) => user_type::parameter_type(runtime, ty).tokens,
    };
    let call = Call {
        callee: quote!(self.handle.callee()?),
        stream: stream.clone(),
        slots,
        returned,
        returns_cuda_error: implied.returns_status && matches!(item.sig.output, ReturnType::Default),
        status,
    };
    let (result, body) = (call.result(), call.expression(runtime));
    let doc = format!("Calls the host function, as its binding does.\n\n{SAFETY}");
    quote! {
            #[doc = #doc]
            #[inline]
            #[track_caller]
    pub unsafe fn launch(&self, #stream: &(impl #runtime::Stream + ?::core::marker::Sized), #(#declarations),*) -> #runtime::Result<#result> {
                #body
            }
        }
}
