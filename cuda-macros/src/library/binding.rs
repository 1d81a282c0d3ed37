//! Generates the typed function through which a program calls a host function.
//!
//! A variadic function gets none.

use super::raw;
use crate::mapping::Status;
use crate::names::{Namer, ident, is_small_float, local};
use crate::scope::Scope;
use cuda_image::__private::manifest::{HostFunction, HostParam, HostType, Presence};
use cuda_image::{Scalar, Type};
use proc_macro2::{Ident, TokenStream};
use quote::quote;

pub const SAFETY: &str = "# Safety\n\nWith these arguments, the function and the kernels that it launches must stay within \
                      their buffers and be free of data races. What it has another library or thread queue must be on \
                      `stream`, on the default stream, or joined with `stream` before it returns.";

/// How one C++ parameter shows in the binding.
struct Parameter {
    /// What the binding declares for it, unless it is filled in.
    declaration: Option<TokenStream>,
    /// An expression for its `Slot`.
    slot: TokenStream,
}

/// `scope` is that of the library's own module. No parameter gets one of the names in `reserved`.
pub fn function(scope: Scope<'_>, function: &HostFunction, status: Option<&Status>, reserved: &[&str]) -> TokenStream {
    let runtime = scope.runtime;
    let prototype = &function.prototype;
    if prototype.is_variadic {
        return TokenStream::new();
    }
    let streams = prototype.params.iter().filter(|param| param.ty == HostType::Stream).count();
    let mut namer = Namer::new(reserved);
    let parameter = |HostParam { name, ty }: &HostParam| match ty {
        HostType::Stream if streams == 1 => {
            Parameter { declaration: None, slot: the_calls_stream(runtime, &ident("stream")) }
        }
        _ => passed_parameter(scope, &namer.name(name), ty),
    };
    let parameters: Vec<_> = prototype.params.iter().map(parameter).collect();
    let declarations = parameters.iter().filter_map(|parameter| parameter.declaration.as_ref());

    let name = ident(&function.name);
    let returned = match &prototype.returns {
        HostType::Value(Type::Void) => quote!(()),
        returns => rust_type(scope, returns),
    };
    let callee = callee(runtime, function, &quote!(self::raw::#name));
    let call = Call {
        callee: quote!((#callee)?),
        stream: ident("stream"),
        slots: parameters.iter().map(|parameter| parameter.slot.clone()).collect(),
        returned,
        returns_cuda_error: prototype.returns == HostType::Status,
        status,
    };
    let (result, body) = (call.result(), call.expression(runtime));
    let doc = format!("{}\n\n{SAFETY}", raw::describe(function));
    quote! {
            #[doc = #doc]
            #[inline]
            #[allow(unused_mut, unused_parens, unused_variables)]
            #[track_caller]
    pub unsafe fn #name(stream: &(impl #runtime::Stream + ?::core::marker::Sized), #(#declarations),*) -> #runtime::Result<#result> {
                #body
            }
        }
}

fn passed_parameter(scope: Scope<'_>, name: &Ident, ty: &HostType) -> Parameter {
    let runtime = scope.runtime;
    let rust_type = rust_type(scope, ty);
    let takes_other_types = match ty {
        HostType::Value(Type::Scalar(scalar)) => {
            is_small_float(*scalar) || matches!(scalar.fixed_width(), Scalar::I64 | Scalar::U64)
        }
        HostType::Value(Type::Named { .. }) | HostType::Status | HostType::Callback(_) => false,
        HostType::Value(_) | HostType::Stream => true,
    };
    let declaration = match takes_other_types {
        true => quote!(mut #name: impl #runtime::HostArg<#rust_type>),
        false => quote!(mut #name: #rust_type),
    };
    Parameter { declaration: Some(declaration), slot: quote!(#runtime::HostArg::<#rust_type>::__host_slot(&mut #name)) }
}

fn rust_type(scope: Scope<'_>, ty: &HostType) -> TokenStream {
    match ty {
        HostType::Value(ty) => scope.rust_type(ty),
        other => raw::host_type(scope, other),
    }
}

/// An expression for the slot of a `cudaStream_t` that is filled in.
pub fn the_calls_stream(runtime: &TokenStream, stream: &Ident) -> TokenStream {
    quote!(#runtime::__private::Slot::CallsStream(#runtime::Stream::raw(#stream)?.handle() as ::core::primitive::u64))
}

/// The call of a host function through its guard.
pub struct Call<'a> {
    /// An expression for its `Callee`.
    pub callee: TokenStream,
    pub stream: Ident,
    pub slots: Vec<TokenStream>,
    /// The Rust type of what the C++ returns.
    pub returned: TokenStream,
    /// The guard makes an error of any such result but success.
    pub returns_cuda_error: bool,
    pub status: Option<&'a Status>,
}

impl Call<'_> {
    /// The type that the call gives if it succeeds.
    pub fn result(&self) -> TokenStream {
        if self.returns_cuda_error || self.status.is_some() { quote!(()) } else { self.returned.clone() }
    }

    pub fn expression(&self, runtime: &TokenStream) -> TokenStream {
        let Self { callee, stream, slots, returned, .. } = self;
        let arguments = quote!(#callee, #stream, [#(#slots),*]);
        match self.status {
            Some(Status { check, .. }) => {
                let [judge, status] = ["judge", "status"].map(local);
                quote! {
                    let #judge = |#status: #returned| #check(#status);
                    unsafe { #runtime::__private::call_host_with_status(#arguments, #judge) }
                }
            }
            None if self.returns_cuda_error => {
                quote!((unsafe { #runtime::__private::call_host(#arguments) }).map(|_: ::core::ffi::c_uint| ()))
            }
            None => quote!(unsafe { #runtime::__private::call_host(#arguments) }),
        }
    }
}

/// An expression for the function's `Callee`, or for the error that it is left out. `address` names the function.
pub fn callee(runtime: &TokenStream, function: &HostFunction, address: &TokenStream) -> TokenStream {
    let private = quote!(#runtime::__private);
    let result = quote!(#runtime::Result::<#private::Callee>);
    let HostFunction { name, source, prototype, presence, .. } = function;
    let (mark, guard, module) = match presence {
        Presence::Built { mark, guard, module } => (mark, guard.as_deref().unwrap_or_default(), module),
        Presence::LeftOut { archs, .. } => return quote!(#result::Err(#private::left_out(#name, #source, #archs))),
    };
    let param_names = prototype.params.iter().map(|param| &param.name);
    let module = match module {
        Some(index) => quote!(::core::option::Option::Some(#index)),
        None => quote!(::core::option::Option::None),
    };
    quote!({
        unsafe extern "C" {
            #[link_name = #mark]
            safe static __MARK: ::core::primitive::u8;
            #[link_name = #guard]
            fn __guard(
                function: *const ::core::ffi::c_void,
                args: *const *const ::core::ffi::c_void,
                result: *mut ::core::ffi::c_void,
                outcome: *mut #private::Outcome,
            );
        }
        #result::Ok(#private::Callee {
            about: &#private::HostFunction {
                name: #name,
                params: &[#(#param_names),*],
                modules: __MODULES,
                module: #module,
                has_unseen_work: __HAS_UNSEEN_WORK,
            },
            function: #address as *const ::core::ffi::c_void,
            guard: __guard,
            mark: &__MARK,
        })
    })
}
